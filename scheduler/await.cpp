#include "scheduler/engine.hpp"
#include "scheduler/submit.hpp"

#include <tandem/await.hpp>

namespace tandem::detail {

bool resume_after(task_record& task, void (*resume)(void*), void* coroutine) {
  const weak_task awaited = task.weak();
  if (!task.lock(awaited)) return false;
  engine& scheduler = scope_of(task).owner;
  const engine::visit staying(scheduler);
  task.unlock();
  scheduler.refuse_if_forked();
  submit_chore(scheduler, {&awaited, 1}, [=] {
    const stepping_outside as_the_application;
    resume(coroutine);
  });
  return true;
}

}  // namespace tandem::detail
