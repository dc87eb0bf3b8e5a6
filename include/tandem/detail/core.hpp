// The border between the templates and the compiled scheduler: what each side knows of the other.
#pragma once

#include <tandem/view.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace tandem::detail {

class argument_survey;
class device_cache;
class scheduler_core;
class memory_context;
class modifiers;
class task_accesses;
class stream_lane;
struct task_record;

enum class placement : std::uint8_t { cpu, gpu, anywhere };

// The kind of stream that a native task takes, or that a device has. Tandem's own copies take any.
enum class stream_api : std::uint8_t { none, cuda, hsa, sim, any };

// An executor's knowledge of the tasks that it has been sent and that are not over.
class result_source {
 public:
  // Where in device memory a task's result will be, or null if the host has it already.
  virtual const void* pending_result(task_record& producer) const = 0;

 protected:
  ~result_source() = default;
};

// What packing a task's arguments for a device goes by. Each may be null.
struct packing {
  const device_cache* cache = nullptr;  // views of cached memory are pointed at the device's copy
  const result_source* results = nullptr;
  unsigned char* variables = nullptr;  // those of the graph in device memory that the task is stored in
};

// What the scheduler needs to divide a loop among a device's blocks.
struct grid_kind {
  std::optional<std::size_t> (*length)(const void* payload);  // unset while the task that gives it is unfinished
  bool has_fixed_length;
  bool takes_team;          // a team runs each iteration, and not a thread
  std::size_t most_chunks;  // of a reduction; 0 for any other loop
  bool is_ordered = false;
  bool has_gate = false;  // its entry passes a gpu::start_gate
  bool writes = false;    // for gpu::chunking
  // In its own kernel a block folds one piece of a reduction and no more. Without a loop around it, a small body fits
  // 32 registers, and so a third more threads fit the device. That counts where a thread's iterations cannot overlap.
  bool has_one_pass = false;
  bool is_recurrence = false;  // its body takes a tandem::earlier
  // Has a device run only so many of the first iterations. Null unless the cores could run the others meanwhile.
  void (*shorten)(void* payload, std::size_t length) = nullptr;

  bool reduces() const { return most_chunks != 0; }
};

// How to send the tasks of one type to a device.
struct gpu_kind {
  gpu::entry_function host_entry = nullptr;  // what sim runs
  const void* (*device_symbol)() = nullptr;  // by which the back end finds the entry; null without a GPU compiler
  const void* (*launch_symbol)() = nullptr;  // a kernel of the type's own; may be null
  void (*pack)(const void* payload, void* args, void* result, const packing&) = nullptr;
  void (*unpack)(void* payload, const void* result) = nullptr;  // after it has run; null if there is nothing to do
  const grid_kind* grid = nullptr;                              // null unless it is a loop

  std::size_t args_size = 0, result_size = 0, alignment = 1;
  std::size_t team_memory = 0;         // bytes of fast memory
  unsigned team_size = 0;              // the threads that it asks for; 0 for one thread, and all a block's for any loop
  bool needs_stream = false;           // the resident workers cannot run it
  bool takes_pending_results = false;  // it has task<R> arguments, and a device can read them all by itself

  bool is_graph = false;  // a whole replay, whose payload is a graph_run

  // A native task has these two, and no code for the device.
  stream_api stream = stream_api::none;
  void (*enqueue)(void* payload, stream_lane&, const device_cache*) = nullptr;

  bool is_team() const { return team_size != 0; }
  bool can_be_launched() const { return pack != nullptr && !is_graph; }
  bool is_copy() const { return stream == stream_api::any; }
};

// What the tasks of one type have in common. A task's payload is its result followed by its call.
struct task_kind {
  std::size_t size, alignment;
  void (*run)(void* payload);
  void (*declare)(const void* payload, task_accesses&);  // this and the next two are null when there is nothing to do
  void (*destroy_call)(void* payload);
  void (*destroy_result)(void* payload);
  // The bits that its integer arguments take, since they may be sizes. May be null if that is always 0.
  unsigned (*magnitude)(const void* payload);
  const gpu_kind* gpu;        // null for a task that only a core can run
  const char* (*spelling)();  // a sentence of the compiler's that holds the callable's type
  bool loop;
  bool starts_on_core;  // wherever its work runs, as a tree of spawned tasks does

  bool counted;  // appears in statistics and traces by itself
  // Null unless it is portable, and may hold pointers or change atomics.
  void (*survey)(const void* payload, argument_survey&) = nullptr;
  // Whether the survey would find nothing, given that the device reaches these addresses. Null unless that is quick.
  bool (*points_only_within)(const void* payload, std::uintptr_t begin, std::size_t bytes) = nullptr;

  bool is_native() const { return gpu != nullptr && gpu->stream != stream_api::none; }
};

memory_context& memory_of(scheduler_core&);

// Where the device keeps its copy of the byte at `address`, or that same address if it has none.
void* on_device(const device_cache&, const volatile void* address) noexcept;
bool is_device_memory(const memory_context&, const void* address);

// Arguments are numbered from 1, for messages.
void declare_view(task_accesses&, unsigned argument, const volatile void* data, std::size_t bytes, access);
void declare_value(task_accesses&, task_record& producer);

// A new record has one handle and room for a payload. It must be given to submit() or discard().
struct draft {
  task_record* record;
  void* payload;
};
draft new_task(const task_kind&);
void discard(task_record&) noexcept;
void submit(scheduler_core&, task_record&, placement, const modifiers&);

void add_handle(task_record&) noexcept;
void drop_handle(task_record&) noexcept;
bool is_only_handle(const task_record&) noexcept;
bool is_finished(const task_record&) noexcept;
// The same for the application, which may then free what the task borrowed.
bool observe_finished(const task_record&);
// Whether it has finished, and no wait for its bytes would throw its error. Until then a binding keeps what the task
// borrowed. `is_from_outside` says that no task submitted it.
bool is_settled(const task_record&, bool is_from_outside) noexcept;
void* finished_payload(task_record&) noexcept;
// Waits for it to finish, and leaves its error alone. The caller holds a handle. Throws if the wait is part of a cycle.
void await(task_record&);
// Waits, then returns the payload or throws the task's error.
void* await_payload(task_record*);

// Returns when the calling task's children have finished, leaving their errors to fail it.
void outlast_children();

// A borrowed callable with no arguments.
class callback {
 public:
  template <class Fn>
    requires(!std::is_same_v<std::remove_const_t<Fn>, callback>)
  explicit callback(Fn& fn)
      : target_(reinterpret_cast<std::uintptr_t>(&fn)),
        call_([](std::uintptr_t target) { (*reinterpret_cast<Fn*>(target))(); }) {}

  void operator()() const { call_(target_); }

 private:
  std::uintptr_t target_;  // holds the address of a function as well as that of an object
  void (*call_)(std::uintptr_t);
};

void join(scheduler_core&, callback left, callback right);

// The branches of a join, by their index.
struct branch_list {
  template <class Fn>
  branch_list(std::size_t how_many, Fn& fn)
      : count(how_many),
        target(reinterpret_cast<std::uintptr_t>(&fn)),
        call([](std::uintptr_t of, std::size_t index) { (*reinterpret_cast<Fn*>(of))(index); }) {}

  std::size_t count;
  std::uintptr_t target;
  void (*call)(std::uintptr_t target, std::size_t index);
};

void join(scheduler_core&, const branch_list&);

}  // namespace tandem::detail
