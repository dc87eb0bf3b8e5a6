// What the bindings need of a runtime to share its GPU's memory with another library, whose work it cannot see.
#pragma once

#include <tandem/runtime.hpp>

#include <memory>
#include <span>
#include <string_view>

namespace tandem::detail {

// These four need a GPU that has started, and mean the first.
bool is_cuda_gpu(memory_context&);
unsigned gpu_ordinal(memory_context&);
// Waits for the work in the application's own streams, or only in its default stream.
void await_foreign_work(memory_context&, bool default_stream_only);
// Lets tasks view the bytes as memory::device for as long as the result lives. A trace shows them under that name.
std::shared_ptr<const void> add_foreign_memory(runtime&, std::span<std::byte>, std::string_view name);

// Whether the memory came to this process through a fork, so that its GPU must be left alone.
bool is_inherited(const memory_context&);
bool is_inside_task(scheduler_core&);

// The rest are for cached memory.

task<void> request_of_cache(scheduler_core&, cache_request, std::span<std::byte>, contents);
// Whether a writer on that side would first have to copy some of the bytes. False for other memory.
bool needs_copy_for(scheduler_core&, std::span<std::byte>, placement writer);
// The byte in the GPU's copy of its buffer, which the result keeps allocated. Null if there is no copy.
std::shared_ptr<std::byte> hold_device_copy(scheduler_core&, const std::byte*);

}  // namespace tandem::detail
