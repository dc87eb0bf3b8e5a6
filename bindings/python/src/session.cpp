#include "session.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tandem::python {
namespace {

std::span<std::byte> bytes_at(extent where) { return {reinterpret_cast<std::byte*>(where.first), where.second}; }

std::vector<std::span<std::byte>> bytes_at(std::span<const extent> extents) {
  std::vector<std::span<std::byte>> all(extents.size());
  std::ranges::transform(extents, all.begin(), [](extent each) { return bytes_at(each); });
  return all;
}

// Collects the ranges of a call that another library has on the GPU.
struct lent_ranges {
  void add(std::span<std::byte> bytes) {
    if (loans.has_any_of(bytes)) found.push_back(bytes);
  }

  const kernels::gpu_loans& loans;
  std::vector<std::span<std::byte>> found = {};
};

}  // namespace

session::session(options settings) {
  catch_up();
  state_.reset(wait_interruptibly([&] { return new state(std::move(settings)); }),
               [](state* doomed) { destroy_outside_tasks([doomed] { delete doomed; }); });
}

const std::shared_ptr<session::state>& session::open_state() const {
  if (is_closed()) throw error("this Runtime is closed; make another");
  return state_;
}

std::optional<kernels::number_type> session::build(const kernels::kernel& kernel, const kernels::call& call) {
  const std::shared_ptr<state> held = open_state();
  return compile_interruptibly([&] { return kernel.build(held->scheduler, call); });
}

void session::refuse_in_recording(std::string_view what) const {
  if (!is_recording()) return;
  throw error(
      fmt::format("{} cannot be recorded, and would not happen at a replay; do it outside Runtime.record", what));
}

nb::object session::allocate(std::size_t bytes, memory kind, std::string_view name, new_contents wanted) {
  release_finished();
  if (wanted != new_contents::for_tasks) refuse_in_recording("filling a new array");
  if (kind != memory::shared && !has_gpu_) has_gpu_ = !with_runtime(std::mem_fn(&runtime::wait_for_devices)).empty();
  if (kind == memory::cached && !has_cached_memory()) kind = memory::shared;  // which spares each call the bookkeeping
  // A report knows a buffer by its first name.
  const bool is_pooled = bytes >= least_pooled_bytes && name.empty() && !is_inherited();
  if (is_pooled && wanted != new_contents::zeros && !is_closed()) {
    // A Python function may be waiting for what the caller does next, and kernels for it.
    if (wanted == new_contents::for_tasks && functions_.use_count() == 1) pool_->await_spare(bytes, kind);
    if (nb::object spare = pool_->take(bytes, kind, wanted == new_contents::for_host); !spare.is_none()) {
      if (kind != memory::cached || task_body::on_this_thread()) return spare;
      const std::span<std::byte> old = view(spare).bytes;
      const auto writer = wanted == new_contents::for_host ? kernels::placement::cpu : kernels::placement::gpu;
      with_runtime([&](runtime& scheduler) { kernels::discard_values(scheduler, old, writer); });
      return spare;
    }
  }
  buffer<std::byte> fresh = allocate_anew(bytes, kind, name);
  return is_pooled ? pool_->adopt(std::move(fresh), kind) : as_ndarray(std::move(fresh));
}

buffer<std::byte> session::allocate_anew(std::size_t bytes, memory kind, std::string_view name) {
  const auto ask = [&](runtime& scheduler) { return scheduler.alloc<std::byte>(bytes, kind, name); };
  try {
    return with_runtime(ask);
  } catch (const error&) {
    if (!pool_->clear()) throw;
  }
  return with_runtime(ask);
}

std::optional<kernels::gpu_identity> session::gpu() {
  if (is_closed() || is_inherited()) return std::nullopt;
  const std::optional<kernels::gpu_identity> found = with_runtime(kernels::gpu_of);
  has_gpu_ = found.has_value();
  return found;
}

nb::object session::borrow_from_gpu(const view& foreign, std::string_view name) {
  auto claim =
      with_runtime([&](runtime& scheduler) { return kernels::borrow_from_gpu(scheduler, foreign.bytes, name); });
  return as_ndarray(foreign.bytes, std::move(claim), foreign.elements);
}

nb::object session::lend_on_gpu(const view& own, kernels::foreign_stream stream) {
  refuse_in_recording("giving an array to another library");
  release_finished();
  if (own.kind() == memory::cached && !own.exposed_part().empty()) {
    throw nb::buffer_error(
        "this Array has a NumPy view, which would not see what is written on the GPU; drop the view, or keep "
        "numpy.array of it instead");
  }
  const std::shared_ptr<state> held = open_state();
  std::shared_ptr<std::byte> lent =
      wait_interruptibly([&] { return held->lent_on_gpu.lend(own.bytes, own.kind(), stream); });
  const std::span on_gpu(lent ? lent.get() : own.bytes.data(), own.bytes.size());
  return as_ndarray(on_gpu, std::move(lent), own.elements);
}

bool session::has_lent(extent where) const {
  return !is_closed() && !is_inherited() && state_->lent_on_gpu.has_any_of(bytes_at(where));
}

void session::hand_back(extent where) {
  if (!has_lent(where)) return;
  const std::shared_ptr<state> held = open_state();
  wait_interruptibly([&] { held->lent_on_gpu.hand_back(bytes_at(where)); });
}

// Returns submit(), which if any range is lent has finished, and has followed the other library's work.
template <class Submit>
any_task session::borrowing_back(state& in, const std::vector<std::span<std::byte>>& lent, Submit submit) {
  if (lent.empty()) return submit();
  const auto on_each = [&](auto member) {
    wait_interruptibly([&] {
      for (const std::span<std::byte> each : lent) (in.lent_on_gpu.*member)(each);
    });
  };
  on_each(&kernels::gpu_loans::take_back);
  std::optional<any_task> submitted;
  try {
    submitted.emplace(submit()).get();
  } catch (const std::exception&) {
    on_each(&kernels::gpu_loans::hand_back);
    throw;
  }
  on_each(&kernels::gpu_loans::hand_back);
  return std::move(*submitted);
}

any_task session::submit(const kernels::kernel& kernel, kernels::call call, arguments& given,
                         const cpu_policy& policy) {
  call.arguments = given.converted;
  call.output = given.output;
  call.modifiers = &modifiers_of(policy);
  const std::shared_ptr<state> held = open_state();
  const std::shared_ptr<capture> recording = is_recording() ? capture_ : nullptr;
  if (recording != nullptr) {
    if (!call.modifiers->predecessors.empty()) refuse_in_recording("after");
    call.recorded_in = &recording->calls;
    given.for_each_array(
        [&](const view& each) { recording->into.arrays.try_emplace({each.bytes.data(), each.bytes.size()}, each); });
  }
  const auto start = [&] {
    return any_task(compile_interruptibly([&] { return kernel.submit(held->scheduler, call); }));
  };
  if (recording != nullptr) return start();
  lent_ranges lent{held->lent_on_gpu};
  if (!lent.loans.is_empty()) given.for_each_array([&](const view& each) { lent.add(each.bytes); });
  return borrowing_back(*held, lent.found, [&] { return honour(*held, start(), std::move(given.claimed)); });
}

void session::begin_recording(nb::pointer_and_handle<recorded_graph> target) {
  if (capture_ != nullptr) throw error("this Runtime is recording already; record one graph after another");
  capture_ = std::make_shared<capture>(open_state(), target);
}

void session::end_recording(bool is_complete) {
  const std::shared_ptr<capture> ended = std::move(capture_);
  if (ended == nullptr || !is_complete) return;
  ended->into.temporaries = std::move(ended->calls.temporaries);
  ended->into.calls = wait_interruptibly([&] { return ended->calls.finish(); });
}

any_task session::replay(const recorded_graph& recorded) {
  refuse_in_recording("a replay");
  if (!recorded.calls)
    throw error("this Graph is incomplete; replay it after its `with` block has ended without error");
  release_finished();
  const std::shared_ptr<state> held = open_state();
  claims claimed;
  lent_ranges lent{held->lent_on_gpu};
  for (const auto& [bytes, each] : recorded.arrays) {
    claimed.add(each);
    lent.add(each.bytes);
  }
  return borrowing_back(*held, lent.found, [&] {
    any_task submitted(wait_interruptibly([&] { return held->scheduler.replay(*recorded.calls); }));
    return honour(*held, std::move(submitted), std::move(claimed));
  });
}

any_task session::copy(const view& from, const view& to) {
  refuse_in_recording("a copy");
  release_finished();
  const std::shared_ptr<state> held = open_state();
  claims claimed;
  lent_ranges lent{held->lent_on_gpu};
  for (const view* const each : {&from, &to}) {
    claimed.add(*each);
    lent.add(each->bytes);
  }
  return borrowing_back(*held, lent.found, [&] {
    any_task submitted(wait_interruptibly([&] { return held->scheduler.copy(from.bytes, to.bytes); }));
    return honour(*held, std::move(submitted), std::move(claimed));
  });
}

any_task session::submit(nb::object callable, std::span<const extent> read, std::span<const extent> written,
                         std::span<const extent> updated, const nb::list& borrowed, const cpu_policy& policy) {
  refuse_in_recording("a Python function");
  release_finished();
  function body{keep(std::move(callable)), functions_};
  const std::shared_ptr<state> held = open_state();
  lent_ranges lent{held->lent_on_gpu};
  for (const std::span<const extent> all : {read, written, updated}) {
    for (const extent& each : all) lent.add(bytes_at(each));
  }
  return borrowing_back(*held, lent.found, [&] {
    any_task submitted(wait_interruptibly([&] {
      return held->scheduler.submit(policy, std::move(body), bytes_at(read), bytes_at(written), bytes_at(updated));
    }));
    for (const std::span<const extent> all : {read, written, updated}) {
      for (const extent& each : all) pool_->note_use(bytes_at(each).data(), submitted.handle());
    }
    if (nb::len(borrowed) != 0) held->lend(submitted, {keep(borrowed)});
    return submitted;
  });
}

any_task session::honour(state& in, any_task submitted, claims claimed) {
  for (const std::byte* const each : claimed.pooled) pool_->note_use(each, submitted.handle());
  if (!claimed.borrowed.empty()) in.lend(submitted, std::move(claimed.borrowed));
  if (!claimed.must_wait) return submitted;
  if (!has_cached_memory()) claimed.maybe_cached.clear();
  try {
    submitted.get();
  } catch (const std::exception&) {
    if (submitted.done()) {
      fetch(in, std::move(claimed.maybe_cached));
    } else {
      in.left_on_gpu.insert(in.left_on_gpu.end(), claimed.maybe_cached.begin(), claimed.maybe_cached.end());
    }
    throw;
  }
  fetch(in, std::move(claimed.maybe_cached));
  return submitted;
}

// Waiting for a range writes it back and drops the GPU's copy, so that NumPy may read and write it.
void session::fetch(state& in, std::vector<std::span<std::byte>> ranges) {
  try {
    for (; !ranges.empty(); ranges.pop_back()) wait_interruptibly([&] { in.scheduler.wait(ranges.back()); });
  } catch (const std::exception&) {
    in.left_on_gpu.insert(in.left_on_gpu.end(), ranges.begin(), ranges.end() - 1);
    throw;
  }
}

void session::release_finished() {
  if (!is_closed()) {
    while (!state_->loans.empty() && state_->loans.front()->try_to_end()) state_->loans.pop_front();
  }
  catch_up();
}

template <class Wait>
void session::wait_and_release(Wait wait) {
  with_runtime(wait);
  if (!is_closed()) state_->end_finished_loans();
  catch_up();
}

void session::wait() {
  refuse_in_recording("a wait");
  if (const std::shared_ptr<state> held = open_state(); !task_body::on_this_thread()) {
    fetch(*held, std::exchange(held->left_on_gpu, {}));
  }
  wait_and_release([](runtime& scheduler) { scheduler.wait(); });
}

void session::wait(extent where) {
  refuse_in_recording("waiting for an array, or using it in Python,");
  pool_->note_use_by_host(bytes_at(where).data());
  // In a task, a wait covers only its children. Reaching for the bytes, as a buffer does, fetches what others wrote.
  const bool reaches = has_cached_memory() && task_body::on_this_thread();
  kernels::gpu_loans& lent = open_state()->lent_on_gpu;
  wait_and_release([&](runtime& scheduler) {
    lent.take_back(bytes_at(where));
    scheduler.wait(bytes_at(where));
    if (reaches && !detail::admits_rows(where.first, where.second, 1, 0, 0, true)) detail::refuse_access();
  });
}

void session::close() {
  if (task_body::on_this_thread()) throw error("a Runtime cannot be closed inside a task; close it outside");
  capture_.reset();
  if (is_closed() || is_inherited()) return state_.reset();
  std::exception_ptr untaken;
  try {
    wait();
  } catch (const nb::python_error&) {
    throw;
  } catch (...) {
    untaken = std::current_exception();
  }
  pool_->close();
  // Other threads' calls end first, so that no task is left on return. A signal handler may be inside one itself.
  for (const auto last = std::move(state_); last.use_count() > 1 && !is_checking_signals();) {
    capture_.reset();
    const without_gil unlocked;
    usleep(1000);
  }
  catch_up();
  if (untaken) std::rethrow_exception(untaken);
}

void session::state::lend(any_task& borrower, std::vector<kept> objects) {
  // A pass costs as much as the list is long, so make one only each time that it has doubled.
  if (loans.size() > 2 * loans_left) end_finished_loans();
  loans.push_back(borrower.borrow(std::move(objects)));
}

void session::state::end_finished_loans() {
  std::erase_if(loans, [](const std::shared_ptr<loan>& each) { return each->try_to_end(); });
  loans_left = loans.size();
}

}  // namespace tandem::python
