// The circles and raytrace rows. Both end with the picture in host memory, and check it after every sample.
#pragma once

#include "circles/scene.hpp"
#include "harness/bench.hpp"
#include "raytrace/light.hpp"

namespace bench {

class circles_frame {
 public:
  explicit circles_frame(const setting& given);

  // `render()` takes the scene from host memory, and fills `picture`. `upload()`, which is not timed,
  // copies the spoiled picture over the last one on the GPU.
  figures time(
      const setting& given, std::span<circles::pixel> picture, const std::function<void()>& render,
      const std::function<void()>& upload = [] {}) const;

  const unsigned side;
  const std::vector<circles::circle> scene;
};

class traced_frame {
 public:
  explicit traced_frame(const setting& given);

  // Throws unless the picture, in rows, is what a core makes of a sample of its pixels.
  void check(std::span<const example::colour> picture) const;

  const raytrace::camera lens;
  const std::vector<raytrace::object> objects;

 private:
  std::vector<example::colour> expected_;
};

}  // namespace bench
