#include "support/tasks.hpp"

namespace test {

tandem::task<void> fill_anywhere_from_host_file(tandem::runtime& rt, int value, tandem::slice<int> x) {
  return rt.submit(tandem::anywhere, fill{}, value, x);
}

tandem::task<void> fill_on_gpu_from_host_file(tandem::runtime& rt, int value, tandem::slice<int> x) {
  return rt.submit(tandem::on_gpu, fill{}, value, x);
}

}  // namespace test
