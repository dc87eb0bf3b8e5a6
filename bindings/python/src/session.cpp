#include "session.hpp"

#include <algorithm>

namespace tandem::python {
namespace {

std::span<std::byte> bytes_at(extent where) { return {reinterpret_cast<std::byte*>(where.first), where.second}; }

std::vector<std::span<std::byte>> bytes_at(std::span<const extent> extents) {
  std::vector<std::span<std::byte>> all(extents.size());
  std::ranges::transform(extents, all.begin(), [](extent each) { return bytes_at(each); });
  return all;
}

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

any_task session::submit(const kernels::kernel& kernel, kernels::call call, arguments& given,
                         const cpu_policy& policy) {
  catch_up();
  call.arguments = given.converted;
  call.modifiers = &modifiers_of(policy);
  const std::shared_ptr<state> held = open_state();
  any_task submitted(compile_interruptibly([&] { return kernel.submit(held->scheduler, call); }));
  if (!given.borrowed.empty()) held->lend(submitted, std::move(given.borrowed));
  return submitted;
}

any_task session::submit(nb::object callable, std::span<const extent> read, std::span<const extent> written,
                         std::span<const extent> updated, const cpu_policy& policy) {
  catch_up();
  function body{keep(std::move(callable))};
  return any_task(with_runtime([&](runtime& scheduler) {
    return scheduler.submit(policy, std::move(body), bytes_at(read), bytes_at(written), bytes_at(updated));
  }));
}

any_task session::copy(const view& from, const view& to) {
  const std::shared_ptr<state> held = open_state();
  any_task submitted(wait_interruptibly([&] { return held->scheduler.copy(from.bytes, to.bytes); }));
  held->lend(submitted, {keep(from.elements), keep(to.elements)});
  return submitted;
}

template <class Wait>
void session::wait_and_release(Wait wait) {
  with_runtime(wait);
  if (!is_closed()) state_->end_finished_loans();
  catch_up();
}

void session::wait() {
  wait_and_release([](runtime& scheduler) { scheduler.wait(); });
}

void session::wait(extent where) {
  wait_and_release([where](runtime& scheduler) { scheduler.wait(bytes_at(where)); });
}

void session::close() {
  if (task_body::on_this_thread()) throw error("a Runtime cannot be closed inside a task; close it outside");
  if (is_closed() || is_inherited()) return state_.reset();
  std::exception_ptr untaken;
  try {
    wait();
  } catch (const nb::python_error&) {
    throw;
  } catch (...) {
    untaken = std::current_exception();
  }
  // Other threads' calls end first, so that no task is left on return. A signal handler may be inside one itself.
  for (const auto last = std::move(state_); last.use_count() > 1 && !is_checking_signals();) {
    const without_gil unlocked;
    usleep(1000);
  }
  catch_up();
  if (untaken) std::rethrow_exception(untaken);
}

void session::state::lend(const any_task& borrower, std::vector<kept> objects) {
  // A pass costs as much as the list is long, so make one only each time that it has doubled.
  if (loans.size() > 2 * loans_left) end_finished_loans();
  loans.push_back({borrower, std::move(objects)});
}

void session::state::end_finished_loans() {
  std::erase_if(loans, [](const loan& each) { return each.borrower.done(); });
  loans_left = loans.size();
}

}  // namespace tandem::python
