// The work of a for_each whose length is tandem::ordered(...).
#pragma once

#include <tandem/detail/kind.hpp>
#include <tandem/detail/loop/cores.hpp>
#include <tandem/detail/loop/ordered_grid.hpp>

namespace tandem::detail {

class child_scope;

// What one core knows of an ordered loop while it runs a chunk of consecutive iterations.
struct order_progress {
  // For the iteration that each chunk in flight has reached.
  struct alignas(64) slot {
    std::atomic<std::size_t> reached{0};
  };

  // Returns when an iteration of an earlier chunk is over, or false if the loop has stopped.
  bool await(std::size_t j) const {
    if (j < first) return true;
    const slot& theirs = ring[((j - first) >> chunk_shift) & slot_mask];
    return theirs.reached.load(std::memory_order_acquire) > j || await_slowly(theirs, j);  // pairs with publish()
  }
  bool await_slowly(const slot&, std::size_t j) const;
  void publish(std::size_t reached) const { own->reached.store(reached, std::memory_order_release); }

  std::size_t first;  // of the first chunk; those before it need no waiting for
  unsigned chunk_shift;
  std::size_t slot_mask;
  slot* ring;
  slot* own;  // null while one thread runs the loop alone
  const loop_signals& loop;
  std::atomic<unsigned>& sleepers;
  child_scope* const& children;  // set once an iteration has submitted a task, which it is not over before
};

// Runs iterations in order and returns the first that it did not run, which is early if one had children.
struct ordered_function {
  std::size_t (*call)(void* context, index_range, const order_progress&);
  void* context;
};

// Runs an ordered loop on the cores, from inside its task.
void run_in_order(std::size_t count, ordered_function);

// These two throw unless a recurrence has room for each result, and no other argument views that room.
void check_room_for_results(std::size_t iterations, std::size_t results);
void check_results_apart(const task_accesses&, const void* results);

template <class Call, class Order, bool Team, bool Recurrence, bool Sendable>
class ordered_work : Call {
  using order_call = decltype(call_in(std::declval<Order>()));

 public:
  using result = void;
  using typename Call::callable;
  using device = device_ordered_loop<typename Call::format, typename order_call::format, Order::rank, Team, Recurrence>;
  static constexpr bool declares = Call::declares || order_call::declares;
  static constexpr work_traits traits{.sendable = Sendable, .loop = true};
  static constexpr unsigned results = Call::results + order_call::results;
  static constexpr unsigned results_on_device = Call::results_on_device + order_call::results_on_device;
  static constexpr std::size_t order_at = round_up(device::call_at + Call::format::size, device::alignment);
  static constexpr std::size_t args_size = order_at + order_call::format::size;

  static std::optional<std::size_t> length_of(const void* payload) {
    return payload_layout<ordered_work>::work(payload).size_;
  }
  static constexpr grid_kind grid{.length = &length_of,
                                  .has_fixed_length = true,
                                  .takes_team = Team,
                                  .most_chunks = 0,
                                  .is_ordered = true,
                                  .is_recurrence = Recurrence};

  // It takes the same parts as a loop_work.
  template <class Combine, class... Parts>
  ordered_work(binding_site site, Order order, nothing, Combine&&, Parts&&... call)
      : Call(site, std::forward<Parts>(call)...),
        size_(order.size),
        shape_(order.shape),
        order_(bind(site, order, std::make_index_sequence<std::tuple_size_v<decltype(order.arguments)>>{})) {
    if constexpr (Recurrence) check_room_for_results(size_, Call::first_view().size());
  }

  void declare(task_accesses& sink) const {
    Call::declare(sink);
    order_.declare(sink);
    if constexpr (Recurrence) check_results_apart(sink, Call::first_view().data());
  }

  unsigned magnitude() const { return Call::magnitude() + static_cast<unsigned>(std::bit_width(size_)); }

  static constexpr bool needs_survey() { return Call::needs_survey() || order_call::needs_survey(); }
  void survey(argument_survey& sink) const {
    Call::survey(sink);
    order_.survey(sink);
  }

  void pack(void* args, const packing& how) const {
    ::new (args) typename device::header{size_, shape_, order_at};
    Call::pack(static_cast<char*>(args) + device::call_at, how);
    order_.pack(static_cast<char*>(args) + order_at, how);
  }

  void run(void*) { run_in_order(size_, {&run_chunk, this}); }

 private:
  template <std::size_t... K>
  static order_call bind(binding_site site, Order& order, std::index_sequence<K...>) {
    return order_call(site, std::move(order.predecessors), std::get<K>(std::move(order.arguments))...);
  }

  static std::size_t run_chunk(void* context, index_range range, const order_progress& progress) {
    ordered_work& self = *static_cast<ordered_work*>(context);
    return self.lend([&](auto& fn, auto&&... arguments) {
      if constexpr (Team) {
        team_access::scratch_space scratch;
        team alone = team_access::on_core(scratch, device::scratch_size);
        return self.run_each(range, progress, [&](const auto&, auto... at) {
          team_access::free_scratch(alone);
          fn(alone, at..., for_iteration(arguments, at...)...);
        });
      } else if constexpr (Recurrence) {
        return self.run_recurrence(range, progress, fn, arguments...);
      } else {
        return self.run_each(range, progress,
                             [&](const auto&, auto... at) { fn(at..., for_iteration(arguments, at...)...); });
      }
    });
  }

  template <class Fn, class T, class... Arguments>
  std::size_t run_recurrence(index_range range, const order_progress& progress, Fn& fn, out<T> stored,
                             Arguments&... arguments) {
    return run_each(range, progress, [&](const auto& named, std::size_t i) {
      using returned = decltype(fn(i, std::declval<earlier<T>>(), for_iteration(arguments, i)...));
      auto state = std::is_same_v<returned, T> ? earlier_state::stored : earlier_state::pending;
      auto value = fn(i, earlier_access::make<T>(stored.data(), named, state), for_iteration(arguments, i)...);
      state = earlier_state::stored;
      if constexpr (std::is_same_v<returned, T>) {
        stored[i] = value;
      } else {
        stored[i] = value();
      }
    });
  }

  // Calls body(named, indices...), with the predecessors that the iteration has named.
  template <class Body>
  std::size_t run_each(index_range range, const order_progress& progress, Body body) {
    return order_.lend_within([&](auto& predecessors, auto&&... given) {
      const auto run_while = [&](auto is_over, auto publish) {
        for (std::size_t i = range.begin; i < range.end; ++i) {
          const auto named = predecessors(i, given...);
          if (!are_over(i, named, is_over)) return i;
          device::visit(shape_, i, [&](auto... at) { body(named, at...); });
          if (progress.children != nullptr) return i + 1;
          publish(i + 1);
        }
        return range.end;
      };
      if (progress.own == nullptr) return run_while([](std::size_t) { return true; }, [](std::size_t) {});
      return run_while([&](std::size_t j) { return j >= range.begin || progress.await(j); },
                       [&](std::size_t reached) { progress.publish(reached); });
    });
  }

  std::size_t size_;
  diagonals shape_;
  order_call order_;
};

}  // namespace tandem::detail
