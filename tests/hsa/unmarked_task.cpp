// Must not compile: the task lacks TANDEM_FN.
#include <tandem/tandem.hpp>

struct unmarked {
  int operator()(int x) const { return x; }
};

void submit_unmarked(tandem::runtime& rt) { rt.submit(tandem::on_gpu, unmarked{}, 1); }
