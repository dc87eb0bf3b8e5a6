// CASE names the root of a tree that must not compile. CMakeLists.txt has the verdicts.
#include <tandem/spawn.hpp>

using tandem::spawner;

struct number {
  long operator()(long n) const { return n; }
};
struct fraction {
  double operator()() const { return 0.5; }
};
struct text {
  void operator()(const std::string&) const {}
};
using sum = tandem::sum<long>;

// Templates, so that only the one in use is compiled in full.
template <class Child>
struct spawns_unlisted {
  void operator()(spawner<number>& spawn) const { spawn(Child{}); }
};
template <class Child, class... Arguments>
struct spawns {
  void operator()(spawner<Child>& spawn) const { spawn(Child{}, Arguments{}...); }
};
template <class Child>
struct adds {
  tandem::outcome<long> operator()(spawner<number, Child, sum>& spawn) const { return spawn.then(sum{}); }
};
void function();

constexpr spawns_unlisted<fraction> unlisted_child;
constexpr spawns<number> missing_argument;
constexpr adds<fraction> mixed_results;
constexpr spawns<sum> continuation_as_child;
constexpr spawns<text, std::string> owning_argument;
constexpr auto function_as_root = &function;

int main() {
  tandem::runtime rt;
  tandem::spawn(rt, CASE).get();
}
