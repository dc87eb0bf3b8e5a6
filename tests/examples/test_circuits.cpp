#include "test_circuits.hpp"

#include <algorithm>
#include <vector>

namespace {

using literals = std::vector<unsigned>;

class builder {
 public:
  explicit builder(unsigned inputs) : inputs_(inputs) {}

  static literals inputs(unsigned first, unsigned count) {
    literals result;
    for (unsigned i = 0; i < count; ++i) result.push_back(2 * (1 + first + i));
    return result;
  }

  unsigned both(unsigned a, unsigned b) {
    const unsigned own = 2 * (inputs_ + ++gates_);
    append_varint(own - std::max(a, b));
    append_varint(std::max(a, b) - std::min(a, b));
    return own;
  }

  unsigned either(unsigned a, unsigned b) { return both(a ^ 1, b ^ 1) ^ 1; }
  unsigned differ(unsigned a, unsigned b) { return both(either(a, b), both(a, b) ^ 1); }

  // One bit wider than its operands.
  literals add(const literals& a, const literals& b) {
    literals sum;
    unsigned carry = 0;
    for (std::size_t i = 0; i < a.size(); ++i) {
      const unsigned half = differ(a[i], b[i]);
      sum.push_back(differ(half, carry));
      carry = either(both(a[i], b[i]), both(half, carry));
    }
    sum.push_back(carry);
    return sum;
  }

  std::string aiger(const literals& outputs) const {
    using std::to_string;
    std::string text = "aig " + to_string(inputs_ + gates_) + " " + to_string(inputs_) + " 0 " +
                       to_string(outputs.size()) + " " + to_string(gates_) + "\n";
    for (const unsigned output : outputs) text += to_string(output) + "\n";
    return text + encoded_;
  }

 private:
  void append_varint(unsigned value) {
    for (; value >= 128; value /= 128) encoded_ += static_cast<char>(128 + value % 128);
    encoded_ += static_cast<char>(value);
  }

  unsigned inputs_;
  unsigned gates_ = 0;
  std::string encoded_;
};

}  // namespace

std::string adder_aiger(unsigned bits) {
  builder circuit(2 * bits);
  return circuit.aiger(circuit.add(builder::inputs(0, bits), builder::inputs(bits, bits)));
}

std::string multiplier_aiger(unsigned bits) {
  builder circuit(2 * bits);
  literals product;
  literals upper(bits, 0);
  for (const unsigned factor : builder::inputs(bits, bits)) {
    literals row = builder::inputs(0, bits);
    for (unsigned& bit : row) bit = circuit.both(bit, factor);
    upper = circuit.add(upper, row);
    product.push_back(upper.front());
    upper.erase(upper.begin());
  }
  product.insert(product.end(), upper.begin(), upper.end());
  return circuit.aiger(product);
}
