// The GPU's code: the resident workers, linked with every kernel that this process has built for them.
//
// A worker can call only what is in its own image, so each new kernel means a new image. See linked_code.hpp.
// That is for CUDA. On AMD GPUs each kernel is loaded by itself, and amdgpu_code.cpp has the functions that need a GPU.
#pragma once

#include <tandem/kernels/wire.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace tandem::kernels {

// Whether a runtime of this process has started a GPU.
bool has_gpu();

// For compute capability 9.0, `architecture` is 90. These two need no GPU, and throw a tool_failure.
std::filesystem::path compile_for(unsigned architecture, const std::string& source);
std::filesystem::path link_for(unsigned architecture, const std::vector<std::filesystem::path>& parts);

// These two need a GPU, and throw a tool_failure.
std::filesystem::path compile_for_gpu(const std::string& source);
void add_to_image(const std::filesystem::path& compiled, const wire::exports&);

}  // namespace tandem::kernels
