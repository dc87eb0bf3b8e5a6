// What a pool needs from the layers above it.
#pragma once

#include "scheduler/pool/worker.hpp"

namespace tandem::detail {

class pool_client {
 public:
  // Runs `first`, which came from a queue, and then other jobs for as long as any is at hand.
  virtual void run_jobs_from(worker&, job& first) = 0;
  // Runs only that job.
  virtual void run_job(worker&, job&) = 0;

  // A searching thread also polls the devices, if begin_idle_polling() agrees, until poll_idle() returns false.
  virtual bool begin_idle_polling() = 0;
  virtual bool poll_idle() = 0;
  virtual void end_idle_polling() = 0;

  // How many jobs a thread may take from `for_anywhere` at once.
  virtual std::size_t batch_size() = 0;

 protected:
  ~pool_client() = default;
};

}  // namespace tandem::detail
