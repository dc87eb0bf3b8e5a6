// A stream or queue of a device, which native tasks fill with the vendor's own calls.
#pragma once

#include <optional>
#include <string>

namespace tandem::detail {

// Only the thread that opened it may use it. Members throw tandem::error once the device has failed.
class device_stream {
 public:
  device_stream() = default;
  device_stream(const device_stream&) = delete;
  device_stream& operator=(const device_stream&) = delete;
  virtual ~device_stream() = default;

  // What a task's native_stream converts to.
  virtual void* handle() = 0;
  // Ends one task's work: nothing later starts before it is over and its writes are visible everywhere.
  // Returns why the driver refused some of that work, if it did.
  virtual std::optional<std::string> add_mark() = 0;
  // Removes the oldest mark if the device has got there, and returns whether it has.
  virtual bool take_mark() = 0;
};

}  // namespace tandem::detail
