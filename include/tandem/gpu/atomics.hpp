// Read-modify-writes of 32- and 64-bit integers among the threads of one side: the cores, or one device.
#pragma once

#include <tandem/gpu/machine.hpp>

#include <type_traits>

namespace tandem::detail::gpu {

TANDEM_FN inline bool is_on_device() {
#if TANDEM_DEVICE_PASS
  return true;
#else
  return machine::members() != 0;  // as on a thread of sim
#endif
}

// Each takes one of __ATOMIC_RELAXED, ACQUIRE, RELEASE and ACQ_REL.
namespace one_side {

#if defined(__CUDA_ARCH__)

template <class T>
using bits_of = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

TANDEM_FN inline void fence_if(bool needed) {
  if (needed) asm volatile("fence.acq_rel.gpu;" : : : "memory");
}

template <int Order, class T, class Access>
TANDEM_FN T ordered(const T& at, Access access) {
  fence_if(Order == __ATOMIC_RELEASE || Order == __ATOMIC_ACQ_REL);
  const auto before = access(reinterpret_cast<bits_of<T>*>(const_cast<T*>(&at)));
  fence_if(Order == __ATOMIC_ACQUIRE || Order == __ATOMIC_ACQ_REL);
  return static_cast<T>(before);
}

template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T load(const T& from) {
  return ordered<Order>(from, [](volatile bits_of<T>* bits) { return *bits; });
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN void store(T& to, std::type_identity_t<T> value) {
  fence_if(Order == __ATOMIC_RELEASE);
  *static_cast<volatile T*>(&to) = value;
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T add(T& to, std::type_identity_t<T> amount) {
  return ordered<Order>(to, [=](bits_of<T>* bits) { return atomicAdd(bits, static_cast<bits_of<T>>(amount)); });
}
// Returns what was there.
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T replace(T& at, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return ordered<Order>(at, [=](bits_of<T>* bits) {
    return atomicCAS(bits, static_cast<bits_of<T>>(expected), static_cast<bits_of<T>>(value));
  });
}

#else

template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T load(const T& from) {
  return __atomic_load_n(&from, Order);
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN void store(T& to, std::type_identity_t<T> value) {
  __atomic_store_n(&to, value, Order);
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T add(T& to, std::type_identity_t<T> amount) {
  return __atomic_fetch_add(&to, amount, Order);
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T replace(T& at, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  __atomic_compare_exchange_n(&at, &expected, value, false, Order,
                              Order == __ATOMIC_RELAXED ? __ATOMIC_RELAXED : __ATOMIC_ACQUIRE);
  return expected;
}

#endif

}  // namespace one_side

// Sets a flag that the other side of the bus can see before the caller reads anything further.
TANDEM_FN inline void announce(unsigned& flag) {
#if defined(__CUDA_ARCH__)
  one_side::store(flag, 1);
  __threadfence_system();
#else
  __atomic_store_n(&flag, 1, __ATOMIC_SEQ_CST);
#endif
}

TANDEM_FN inline bool is_announced(const unsigned& flag) {
#if defined(__CUDA_ARCH__)
  return one_side::load(flag) != 0;
#else
  return __atomic_load_n(&flag, __ATOMIC_SEQ_CST) != 0;
#endif
}

}  // namespace tandem::detail::gpu
