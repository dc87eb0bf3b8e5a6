// The base of tandem.Runtime: a runtime that can be closed, and the Python objects that its tasks borrow.
#pragma once

#include "arguments.hpp"
#include "buffer_pool.hpp"
#include "recorded_graph.hpp"
#include "task.hpp"

#include <tandem/gpu_sharing.hpp>
#include <unistd.h>

#include <deque>
#include <thread>

namespace tandem::python {

// Bytes by their address and number.
using extent = std::pair<std::uintptr_t, std::size_t>;

// What the caller needs of new memory.
enum class new_contents : std::uint8_t {
  zeros,
  for_host,  // it is about to fill it, and must not wait
  for_tasks,
};

class session {
 public:
  explicit session(options);

  // Calls use(runtime&), which may block.
  template <class Use>
  auto with_runtime(Use use) {
    const std::shared_ptr<state> held = open_state();
    return wait_interruptibly([&] { return use(held->scheduler); });
  }

  std::optional<kernels::number_type> build(const kernels::kernel&, const kernels::call&);
  // As an ndarray of bytes.
  nb::object allocate(std::size_t bytes, memory, std::string_view name, new_contents);

  // Empty if there is none, or the runtime is closed or inherited.
  std::optional<kernels::gpu_identity> gpu();
  // As ndarrays of bytes on that GPU: another library's for tasks, and an Array's for another library.
  nb::object borrow_from_gpu(const view&, std::string_view name);
  nb::object lend_on_gpu(const view&, kernels::foreign_stream);
  bool has_lent(extent) const;
  // Call after Python has written the bytes.
  void hand_back(extent);

  // These three wait for the task, and throw its error, if a NumPy array or another library reaches any of its bytes.
  any_task submit(const kernels::kernel&, kernels::call, arguments&, const cpu_policy&);
  any_task copy(const view& from, const view& to);
  any_task replay(const recorded_graph&);

  // In between, this thread's kernel calls go to the graph, and whatever else would submit or wait is refused.
  void begin_recording(nb::pointer_and_handle<recorded_graph>);
  void end_recording(bool is_complete);
  bool is_recording() const { return capture_ != nullptr && capture_->thread == std::this_thread::get_id(); }

  any_task submit(nb::object callable, std::span<const extent> read, std::span<const extent> written,
                  std::span<const extent> updated, const nb::list& borrowed, const cpu_policy&);

  // Lets go of what finished tasks referred to, as far as that takes constant time.
  void release_finished();

  void wait();
  void wait(extent);

  // Waits for every task, and throws the earliest untaken error. Only an interrupt leaves the runtime open.
  void close();
  bool is_closed() const { return state_ == nullptr; }
  // Whether this process is a child of the one that made it.
  bool is_inherited() const { return getpid() != process_; }
  // Whether any memory so far may have a copy on a GPU.
  bool has_cached_memory() const { return has_gpu_.value_or(false); }

 private:
  struct state {
    explicit state(options settings) : scheduler(std::move(settings)) {}

    void lend(any_task& borrower, std::vector<kept> objects);
    void end_finished_loans();

    std::deque<std::shared_ptr<loan>> loans;  // guarded by the GIL, and destroyed after the tasks have finished
    std::size_t loans_left = 0;
    std::vector<std::span<std::byte>> left_on_gpu;  // by calls that were cut short; the next wait() fetches them
    runtime scheduler;
    kernels::gpu_loans lent_on_gpu{scheduler};
  };

  struct capture {
    capture(std::shared_ptr<state> in, nb::pointer_and_handle<recorded_graph> target)
        : held(std::move(in)), calls(held->scheduler), into(*target.p), owner(keep(nb::borrow(target.h))) {}

    std::shared_ptr<state> held;
    kernels::recording calls;
    recorded_graph& into;
    kept owner;
    std::thread::id thread = std::this_thread::get_id();
  };

  const std::shared_ptr<state>& open_state() const;
  void refuse_in_recording(std::string_view what) const;
  buffer<std::byte> allocate_anew(std::size_t bytes, memory, std::string_view name);

  template <class Submit>
  static any_task borrowing_back(state&, const std::vector<std::span<std::byte>>& lent, Submit);
  any_task honour(state&, any_task, claims);
  static void fetch(state&, std::vector<std::span<std::byte>>);

  template <class Wait>
  void wait_and_release(Wait);

  // Each call holds a copy while it has let go of the GIL, so that another thread may close the runtime meanwhile.
  std::shared_ptr<state> state_;
  std::shared_ptr<capture> capture_;
  std::shared_ptr<buffer_pool> pool_ = std::make_shared<buffer_pool>();
  std::shared_ptr<const void> functions_ = std::make_shared<char>();  // each unfinished Python task has a copy
  std::optional<bool> has_gpu_;                                       // unset until it matters
  pid_t process_ = getpid();
};

}  // namespace tandem::python
