// Native tasks: a task whose first parameter is a stream enqueues the GPU's work itself, with the vendor's libraries or
// its own kernels, and is finished when that work is. This header needs none of the vendor's.
#pragma once

#include <memory>

// NOLINTBEGIN(readability-identifier-naming)
struct CUstream_st;
struct hsa_queue_s;
// NOLINTEND(readability-identifier-naming)

namespace tandem {
namespace detail {

class stream_lane;

void* handle_of(const stream_lane&);
// Empty until the caller fills it.
std::shared_ptr<void>& local_of(stream_lane&, const void* key);

}  // namespace detail

// One of the runtime's streams, lent to a task until its function returns.
template <class Handle>
class native_stream {
 public:
  explicit native_stream(detail::stream_lane& lane) : lane_(&lane) {}

  Handle get() const { return static_cast<Handle>(detail::handle_of(*lane_)); }
  operator Handle() const { return get(); }

  // The one T of this stream, for a library's handle or a workspace. It is made as T(stream) when first wanted, and
  // lasts as long as the runtime.
  template <class T>
  T& local() const {
    static char key;
    std::shared_ptr<void>& kept = detail::local_of(*lane_, &key);
    if (!kept) kept = std::make_shared<T>(*this);
    return *static_cast<T*>(kept.get());
  }

 private:
  detail::stream_lane* lane_;
};

using cuda_stream = native_stream<CUstream_st*>;  // converts to cudaStream_t
using hsa_queue = native_stream<hsa_queue_s*>;    // converts to hsa_queue_t*

// Two implementations of one task. They have the same parameters, except that the second takes a stream first.
template <class OnCore, class OnStream>
struct either {
  OnCore on_core;
  OnStream on_stream;
};

template <class OnCore, class OnStream>
either(OnCore, OnStream) -> either<OnCore, OnStream>;

}  // namespace tandem
