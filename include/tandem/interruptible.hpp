#pragma once

namespace tandem {

// While it lives, the calling thread's waits outside tasks call `check` every 50 ms. What that throws ends the wait
// and leaves the tasks running, so a program or an interpreter can heed Ctrl-C. Null turns the checks off, as they are
// in destructors and in `check` itself.
class interruptible {
 public:
  explicit interruptible(void (*check)());
  interruptible(const interruptible&) = delete;
  interruptible& operator=(const interruptible&) = delete;
  ~interruptible();

 private:
  void (*outer_)();
};

}  // namespace tandem
