#include "bindings/kernels/cuda_tools.hpp"
#include "bindings/kernels/image.hpp"
#include "bindings/kernels/source.hpp"
#include "bindings/kernels/tool.hpp"
#include "cpu/scratch_folder.hpp"
#include "kernels/calling.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace {

using namespace tandem::kernels;

std::string refusal_of(const char* parameters) {
  return test::message_of<compile_error>([&] { kernel({.parameters = parameters, .body = {}}); });
}

TEST_CASE("a parameter list is parsed without a compiler") {
  const kernel parsed({.parameters = " std::size_t n,out < {int a, float64 b} > rows\n", .body = {}});
  REQUIRE(parsed.parameters().size() == 2);
  CHECK(parsed.parameters()[0].fields[0].type == number_type::uint64);
  const parameter& rows = parsed.parameters()[1];
  CHECK((rows.name == "rows" && rows.mode == access::write && rows.is_record()));
  CHECK((rows.fields[1].name == "b" && rows.fields[1].type == number_type::float64));

  const kernel spelled({.parameters = "const unsigned int a, long long b, unsigned char c, unsigned d", .body = {}});
  const number_type meant[]{number_type::uint32, number_type::int64, number_type::uint8, number_type::uint32};
  CHECK(std::ranges::equal(spelled.parameters(), meant, {}, [](const parameter& each) { return each.fields[0].type; }));

  CHECK_MENTIONS(refusal_of("flaot a"), R"("flaot" is not a type)");
  CHECK_MENTIONS(refusal_of("float* a"), R"("*" where a name belongs)");
  CHECK_MENTIONS(refusal_of("in<float x"), R"("x" where ">" belongs)");
  CHECK_MENTIONS(refusal_of("float a,"), "nothing where a type belongs");
  CHECK_MENTIONS(refusal_of("int a, float a"), "twice");
  CHECK_MENTIONS(refusal_of("{int a, int a} p"), R"("p.a" is in the parameters twice)");
}

TEST_CASE("a compiler's error is at the user's own line") {
  tandem::runtime rt(test::on_device());
  const kernel wrong({.parameters = "", .body = {"int a = 1;\n  a += missing;\n", "my \"script\".py", 40}});
  const std::string message = test::message_of<compile_error>([&] { wrong.build(rt, {}); });
  CHECK_MENTIONS(message, "my \"script\".py:41: error: ");
  CHECK_MENTIONS(message, "\n    a += missing;");
}

TEST_CASE("a compiler's error names nothing that the user did not write") {
  tandem::runtime rt(test::on_device());
  const kernel wrong({.parameters = "", .body = {"return pair{}.third;"}, .helpers = {"struct pair {};"}});
  const std::string message = test::message_of<compile_error>([&] { wrong.build(rt, {}); });
  CHECK_MENTIONS(message, "pair'");
  CHECK(message.find("prelude") == std::string::npos);
  CHECK(message.find("tandem_call") == std::string::npos);
}

TEST_CASE("a missing compiler is named") {
  tandem::runtime rt(test::on_cores(1));
  const test::variable compiler("TANDEM_CXX", "no-such-compiler");
  const kernel any({.parameters = "", .body = {"return;"}});
  CHECK_MENTIONS(test::message_of([&] { any.build(rt, {}); }), "\"no-such-compiler\", which was not found");
}

bool has_nvrtc() {
  try {
    device_compiler();
    return true;
  } catch (const tandem::error&) {
    return false;
  }
}

TEST_CASE("NVRTC compiles every operation on float16 and complex numbers" * doctest::skip(!has_nvrtc())) {
  const definition all{.parameters = "complex128 a, complex64 b, float16 h, inout<{float16 h, complex64 z}> p",
                       .body = {R"(
      p[i].h = clamp(-(h + h) * h / (h - p[i].h), 0, p.h.size());
      p[i].h += sqrt(h);
      p[i].z *= sqrt(b) + exp(b) - log(b) / sin(b) * cos(b) + pow(b, h) + abs(b) + arg(b) + norm(b);
      return a != b ? sqrt(a) + pow(a, conj(b)) + real(a) * imag(a) : -a;)"}};
  const source written = write_source(all, signature(all.parameters), {form::reduce, 0b110, "sum"});
  CHECK_MENTIONS(contents_of(compile_for(90, written.text)), written.symbol + "_launch");
}

TEST_CASE("NVRTC compiles shapes, an axis, atomic addition and a task's result" * doctest::skip(!has_nvrtc())) {
  const definition all{.parameters = "index r, index c, int k, complex64 z, inout<{double x, long n}> p(rows, 3)",
                       .body = {"return atomic_add(p(r, c).x, z.real()) + atomic_add(p.n(rows - 1, k), 1);"}};
  const source written = write_source(all, signature(all.parameters),
                                      {.shape = form::along, .elementwise = 0, .combine = "max", .results = 0b11});
  CHECK_MENTIONS(contents_of(compile_for(90, written.text)), written.symbol + "_launch");
}

TEST_CASE("NVRTC compiles a team, and its code is linked with the workers" * doctest::skip(!has_nvrtc())) {
  const definition all{.parameters = "team& crew, inout<float> x", .body = {R"(
      const auto fast = crew.scratch<float>(8);
      crew.for_each_warp(8, [&](warp& lanes, long k) { fast[k] = lanes.reduce(4, 0.F, std::plus<>{}, [&](long j) { return x[j]; }); });
      crew.once([&] { x[0] = fast[1]; });
      return crew.scan(8, 0.F, std::plus<>{}, [&](long k) { return fast[k]; }, [&](long k, float sum) { x[k] = sum; });)"}};
  const source written = write_source(all, signature(all.parameters), {form::single, 0, {}});
  const std::string image = contents_of(
      link_for(90, {compile_for(90, written.text), compile_for(90, "#include <tandem/gpu/linked_workers.hpp>\n")}));
  for (const std::string& name :
       {written.symbol + "_entry", std::string("tandem_workers"), std::string("tandem_entries")})
    CHECK(image.find(name) != std::string::npos);
}

TEST_CASE("the mathematical functions have the standard's types and values, under both compilers") {
  const definition all{
      .parameters = "float f, double d, long n, float16 h",
      .body = {R"(
      static_assert(are<float, decltype(sqrt(f)), decltype(std::exp(h)), decltype(::sin(f)), decltype(pow(f, f)),
                        decltype(abs(f)), decltype(ldexp(f, 1)), decltype(modf(f, (float*)0)), decltype(logf(d))>);
      static_assert(are<double, decltype(sqrt(n)), decltype(pow(f, 2)), decltype(atan2(f, d)), decltype(abs(d))>);
      static_assert(are<long, decltype(abs(n)), decltype(lround(f))> && are<bool, decltype(isnan(f))>);
      static_assert(std::numeric_limits<int>::min() == INT32_MIN && std::numeric_limits<uint8_t>::max() == 255);
      static_assert(std::numeric_limits<float>::lowest() == -3.40282347e38F && std::numeric_limits<long>::max() == INT64_MAX);
      [[maybe_unused]] constexpr double limits[]{std::numeric_limits<float>::infinity(), std::numeric_limits<double>::quiet_NaN()};
      int exponent = 0;
      const double fraction = frexp(d, &exponent);
      return sqrt(n) + pow(f, 2) + abs(-h) + abs(-n) + ldexp(fraction, exponent) + floor(M_PI) + isnan(NAN) +
             isinf(-INFINITY) + signbit(-f) + isfinite(HUGE_VAL) + fma(f, d, n) + lerp(0, d, 0.5) + std::max(f, 1.F);)"},
      .helpers = {"template <class T, class... U> constexpr bool are = (std::is_same_v<T, U> && ...);"}};
  tandem::runtime rt(test::on_device());
  CHECK(test::run(rt, kernel(all), {.shape = form::single, .where = placement::gpu}, {3.0, 10.0, 16.0, 0.5}).get() ==
        number{4 + 9 + 0.5 + 16 + 10 + 3 + 3 + 46 + 5 + 3});
  if (!has_nvrtc()) return;
  const source written = write_source(all, signature(all.parameters), {form::single, 0, {}});
  CHECK_MENTIONS(contents_of(compile_for(90, written.text)), written.symbol + "_entry");
}

TEST_CASE("a function that is declared and never defined is named") {
  tandem::runtime rt(test::on_device());
  const kernel wrong({.parameters = "", .body = {"return absent(1);"}, .helpers = {"int absent(int);"}});
  CHECK_MENTIONS(test::message_of<compile_error>([&] { wrong.build(rt, {.shape = form::single}); }),
                 "undefined reference to 'absent(int)'");
}

// Run by the next test, in processes of their own.
std::uint64_t compilers_for_one_kernel() {
  tandem::runtime rt(test::on_device());
  const kernel answer({.parameters = "int a", .body = {"return a == 42;"}, .name = "\"; $(false) \\"});
  CHECK(test::run(rt, answer, {.shape = form::single, .where = placement::gpu}, {42.0}).get() == number{true});
  return compilers_started();
}
TEST_CASE("child: cold" * doctest::skip()) { compilers_for_one_kernel(); }
TEST_CASE("child: warm" * doctest::skip()) { CHECK(compilers_for_one_kernel() == 0); }

pid_t start_child(const std::string& test_case, const std::string& cache) {
  std::string program = "/proc/self/exe", choice = "--test-case=" + test_case, unskip = "--no-skip",
              quiet = "--minimal";
  std::string setting = "TANDEM_CACHE=" + cache;
  std::array arguments{program.data(), choice.data(), unskip.data(), quiet.data(), static_cast<char*>(nullptr)};
  std::vector<char*> settings;
  for (char** each = environ; *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("TANDEM_CACHE=")) settings.push_back(*each);
  }
  settings.insert(settings.end(), {setting.data(), nullptr});
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), settings.data()) == 0);
  return child;
}

bool succeeds(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE("processes may fill one cache at once, whatever its name, and a later one starts no compiler") {
  const test::scratch_folder scratch;
  const std::string cache = scratch.path("a \"b\" $(false); `c`");
  for (const pid_t child : {start_child("child: cold", cache), start_child("child: cold", cache)})
    CHECK(succeeds(child));
  CHECK(succeeds(start_child("child: warm", cache)));
}

}  // namespace
