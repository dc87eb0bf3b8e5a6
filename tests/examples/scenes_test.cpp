// Runs circles, raytrace, mandelbrot and matmul as a user would, on the device under test.
#include "circles/scene.hpp"
#include "program.hpp"
#include "raytrace/light.hpp"
#include "support/support.hpp"

#include <png.h>

#include <complex>

namespace {

struct program : workspace {
  explicit program(const std::string& name) : workspace(PROGRAMS "/" + name) {}

  static std::vector<std::string> places() {
    if (test::device() == "none") return {"cpu", "anywhere"};
    return {"gpu", "anywhere"};
  }

  outcome succeed(const std::string& arguments, const std::string& place) const {
    const outcome done = run(arguments + " --place " + place, "TANDEM_DEVICES=" + test::device());
    INFO(done.errors);
    REQUIRE(done.status == 0);
    if (place != "anywhere") CHECK(test::contains(done.output, "none on a GPU") == (place == "cpu"));
    return done;
  }

  std::vector<example::colour> picture(const std::string& name, std::size_t width, std::size_t height) const {
    png_image header{};
    header.version = PNG_IMAGE_VERSION;
    REQUIRE(png_image_begin_read_from_file(&header, path(name).c_str()) != 0);
    REQUIRE(header.width == width);
    REQUIRE(header.height == height);
    header.format = PNG_FORMAT_RGBA;
    std::vector<example::colour> pixels(width * height);
    REQUIRE(png_image_finish_read(&header, nullptr, pixels.data(), 0, nullptr) != 0);
    return pixels;
  }
};

std::uint64_t last_number(const outcome& run, int base) {
  return std::stoull(run.output.substr(run.output.find_last_of(" \n", run.output.size() - 2) + 1), nullptr, base);
}

int difference(example::colour a, example::colour b) {
  return std::abs(a.red - b.red) + std::abs(a.green - b.green) + std::abs(a.blue - b.blue);
}

// Tries every ball.
struct no_hierarchy {
  std::vector<raytrace::object> objects;

  raytrace::hit nearest(const raytrace::ray& path, double within) const {
    raytrace::hit best{within, nullptr};
    for (const raytrace::object& each : objects) {
      if (const double distance = each.shape.distance_along(path); distance < best.distance) best = {distance, &each};
    }
    return best;
  }
};

}  // namespace

TEST_CASE("the quadtree gives every pixel the serial renderer's colour and order") {
  const program circles("circles");
  struct sample {
    const char* scene;
    std::size_t count, side, frames;
  };
  for (const auto& [scene, count, side, frames] :
       {sample{"random", 3000, 101, 1}, {"cluster", 3000, 200, 3}, {"rgb", 3, 40, 1}, {"random", 0, 1, 1}}) {
    const auto expected = circles::render_serially(circles::make_scene(scene, count, side, frames - 1), side);
    const std::string arguments = std::string("--scene ") + scene + " --circles " + std::to_string(count) + " --size " +
                                  std::to_string(side) + " --frames " + std::to_string(frames);
    for (const std::string& place : program::places()) {
      INFO(arguments, " on ", place);
      CHECK(last_number(circles.succeed(arguments, place), 16) == circles::digest(expected));
    }
  }
}

TEST_CASE("each circle makes a pixel the mean of old and new") {
  const program circles("circles");
  circles.succeed("--scene rgb --size 100", "anywhere");
  const auto pixels = circles.picture("circles.png", 100, 100);
  CHECK(difference(pixels[0], {0, 0, 0}) == 0);
  CHECK(difference(pixels[50 * 100 + 15], {127, 0, 0}) == 0);
  CHECK(difference(pixels[50 * 100 + 50], {31, 63, 127}) == 0);
}

TEST_CASE("the digest notices a swap of two circles that no longer show") {
  auto scene = circles::make_scene("random", 100, 8);
  for (circles::circle& each : scene) each.shape.squared_radius = 200;
  const auto before = circles::render_serially(scene, 8);
  std::swap(scene[0], scene[1]);
  const auto after = circles::render_serially(scene, 8);
  CHECK(before[0].colour == after[0].colour);
  CHECK(circles::digest(before) != circles::digest(after));
}

TEST_CASE("tiles traced through the hierarchy, on either side, show what trying every ball does") {
  const program tracer("raytrace");
  const raytrace::camera lens{61, 37};
  const no_hierarchy world{raytrace::scatter_balls(60)};
  for (const std::string& place : program::places()) {
    for (const std::string memory : {"cached", "shared"}) {
      INFO(place, " with ", memory);
      tracer.succeed("--width 61 --height 37 --balls 60 --memory " + memory, place);
      const auto pixels = tracer.picture("raytrace.png", lens.width, lens.height);
      int wrong = 0;
      for (std::size_t i = 0; i < pixels.size(); ++i) {
        wrong += difference(pixels[i], lens.pixel(world, i % lens.width, i / lens.width)) > 1;
      }
      CHECK(wrong == 0);
    }
  }
}

TEST_CASE("a mirror shows what is behind the viewer, and glass what is behind itself") {
  using namespace raytrace;
  const auto seen_in = [](finish surface) {
    const no_hierarchy world{{{{{0, 5, 0}, 1}, {1, 1, 1}, surface},
                              {{{0, 5, 9}, 1}, {1, 0, 0}, finish::matte},
                              {{{0, 5, -9}, 1}, {0, 1, 0}, finish::matte}}};
    return trace(world, {{0, 5, -3}, {0, 0, 1}});
  };
  CHECK(seen_in(finish::mirror).x == 0);
  CHECK(seen_in(finish::mirror).y == doctest::Approx(0.25));
  // A pane that reflects r at each face returns 2r / (1 + r) in all.
  CHECK(seen_in(finish::glass).y == doctest::Approx(0.25 * 0.08 / 1.04).epsilon(0.001));
  CHECK(seen_in(finish::glass).x > 0.25);
}

TEST_CASE("mandelbrot is black in the main cardioid, and not beyond radius 2") {
  const program mandelbrot("mandelbrot");
  for (const std::string& place : program::places()) {
    mandelbrot.succeed("--size 60 --steps 200", place);
    const auto pixels = mandelbrot.picture("mandelbrot.png", 60, 60);
    int wrong = 0;
    const example::colour* pixel = pixels.data();
    for (int y = 0; y < 60; ++y) {
      for (int x = 0; x < 60; ++x) {
        const std::complex<double> c((x + 0.5) / 20 - 2.25, (y + 0.5) / 20 - 1.5);
        const bool black = difference(*pixel++, {0, 0, 0}) == 0;
        wrong += black ? std::abs(c) > 2 : std::abs(1.0 - std::sqrt(1.0 - 4.0 * c)) < 1;
      }
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("matmul's product adds up to the closed form") {
  constexpr long long n = 70, sum = n * (n - 1) / 2, squares = (n - 1) * n * (2 * n - 1) / 6;
  for (const std::string& place : program::places()) {
    const outcome done = program("matmul").succeed("70", place);
    CHECK(static_cast<long long>(last_number(done, 10)) == n * n * squares - 3 * n * sum * sum);
  }
}

TEST_CASE("bad arguments and absurd sizes are refused by name") {
  const program circles("circles"), tracer("raytrace");
  for (const std::string option : {"--circles", "--size", "--frames", "--scene", "--place"}) {
    for (const char* value : {" 99999999999", " -1", " many"}) CHECK(refused(circles.run(option + value), option));
  }
  CHECK(refused(circles.run("--scene rgb --size 8 -o missing/x.png"), "cannot write missing/x.png"));
  CHECK(refused(circles.run("--scene rgb --size 8 --place gpu"), "GPU"));
  CHECK(refused(tracer.run("--width 0"), "--width"));
  CHECK(refused(tracer.run("--balls 1000000000"), "--balls"));
  CHECK(refused(program("mandelbrot").run("--size 1000000"), "--size"));
  CHECK(refused(program("matmul").run("1000000"), "2048"));
}
