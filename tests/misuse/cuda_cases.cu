// Cases that only a GPU compiler can judge. Only the template that CASE names is compiled in full.
#include <tandem/tandem.hpp>

#include <cstdio>
#include <string>

struct unmarked {
  void operator()(tandem::out<int> x) const { x[0] = 1; }
};

template <class Runtime>
void unmarked_lambda(Runtime& rt, tandem::slice<int> x) {
  rt.submit(tandem::on_gpu, [](tandem::out<int> y) { y[0] = 1; }, x);
}

template <class Runtime>
void unmarked_object(Runtime& rt, tandem::slice<int> x) {
  rt.submit(tandem::anywhere, unmarked{}, x);
}

template <class Runtime>
void marked_lambda_with_string(Runtime& rt, tandem::slice<int> x) {
  const std::string text = "abc";
  rt.submit(tandem::on_gpu, [text] TANDEM_FN(tandem::out<int> y) { y[0] = sizeof text; }, x);
}

template <class Runtime>
void marked_lambda(Runtime& rt, tandem::slice<int> x) {
  const int value = 1;
  rt.submit(tandem::on_gpu, [value] TANDEM_FN(tandem::out<int> y) { y[0] = value; }, x);
}

int host_only(std::size_t i) { return static_cast<int>(std::to_string(i).size()); }

template <class Runtime>
void host_calls_in_team_on_cpu(Runtime& rt, tandem::slice<int> x) {
  const auto body = [](tandem::team& team, tandem::out<int> y) {
    team.for_each(y.size(), [&](std::size_t i) { y[i] = host_only(i); });
    team.once([] { std::fflush(stdout); });
    return team.reduce(
        y.size(), 0, [](int a, int b) { return a + host_only(b); }, [](std::size_t i) { return host_only(i); });
  };
  rt.submit(body, x);
  rt.for_each(x.size(), [](std::size_t i, tandem::out<int> y) { y[i] = host_only(i); }, x);
}

int main() {
  tandem::runtime rt;
  CASE(rt, {});
}
