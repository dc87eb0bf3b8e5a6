// Read-modify-writes of 32- and 64-bit integers among the threads of one side: the cores, or one device.
#pragma once

#include <tandem/gpu/machine.hpp>

#include <type_traits>

namespace tandem::detail::gpu {

TANDEM_FN inline bool is_on_device() {
#if TANDEM_DEVICE_PASS
  return true;
#else
  return machine::threads() != 0;  // as on a thread of sim
#endif
}

// Each takes one of __ATOMIC_RELAXED, ACQUIRE, RELEASE and ACQ_REL.
namespace one_side {

#if defined(__CUDA_ARCH__)

template <class T>
using bits_of = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

// A fence both waits for the caller's stores and empties its multiprocessor's cache, so an access that acquires and
// releases does better as one instruction than between two fences.
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T add(T& to, std::type_identity_t<T> amount) {
  static_assert(Order == __ATOMIC_RELAXED || Order == __ATOMIC_ACQ_REL);
  auto bits = static_cast<bits_of<T>>(amount);
  if constexpr (Order == __ATOMIC_RELAXED) {
    bits = atomicAdd(reinterpret_cast<bits_of<T>*>(&to), bits);
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], %0;" : "+r"(bits) : "l"(&to) : "memory");
  } else {
    asm volatile("atom.acq_rel.gpu.add.u64 %0, [%1], %0;" : "+l"(bits) : "l"(&to) : "memory");
  }
  return static_cast<T>(bits);
}

// Returns what was there.
template <int Order, class T>
TANDEM_FN T replace(T& at, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  static_assert(Order == __ATOMIC_ACQUIRE || Order == __ATOMIC_ACQ_REL);
  if constexpr (Order == __ATOMIC_ACQ_REL) asm volatile("fence.acq_rel.gpu;" : : : "memory");
  auto bits = static_cast<bits_of<T>>(expected);
  const auto next = static_cast<bits_of<T>>(value);
  if constexpr (sizeof(T) == 4) {
    asm volatile("atom.acquire.gpu.cas.b32 %0, [%1], %0, %2;" : "+r"(bits) : "l"(&at), "r"(next) : "memory");
  } else {
    asm volatile("atom.acquire.gpu.cas.b64 %0, [%1], %0, %2;" : "+l"(bits) : "l"(&at), "l"(next) : "memory");
  }
  return static_cast<T>(bits);
}

template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T load(const T& from) {
  bits_of<T> bits;
  if constexpr (Order == __ATOMIC_RELAXED) {
    bits = *reinterpret_cast<const volatile bits_of<T>*>(&from);
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(bits) : "l"(&from) : "memory");
  } else {
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(bits) : "l"(&from) : "memory");
  }
  return static_cast<T>(bits);
}

template <int Order = __ATOMIC_RELAXED>
TANDEM_FN void store(unsigned& to, unsigned value) {
  if constexpr (Order == __ATOMIC_RELAXED) {
    *static_cast<volatile unsigned*>(&to) = value;
  } else {
    asm volatile("st.release.gpu.u32 [%0], %1;" : : "l"(&to), "r"(value) : "memory");
  }
}

#elif defined(__HIP_DEVICE_COMPILE__)

// The plain built-ins have system scope, which a read-modify-write cannot count on over PCIe.
// machine_amdgpu.hpp says why a release is a call of its own.
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T add(T& to, std::type_identity_t<T> amount) {
  static_assert(Order == __ATOMIC_RELAXED || Order == __ATOMIC_ACQ_REL);
  if constexpr (Order == __ATOMIC_ACQ_REL) machine::release_to_device();
  constexpr int rest = Order == __ATOMIC_ACQ_REL ? __ATOMIC_ACQUIRE : Order;
  return __hip_atomic_fetch_add(&to, amount, rest, __HIP_MEMORY_SCOPE_AGENT);
}
template <int Order, class T>
TANDEM_FN T replace(T& at, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  if constexpr (Order == __ATOMIC_ACQ_REL) machine::release_to_device();
  __hip_atomic_compare_exchange_strong(&at, &expected, value, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE,
                                       __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T load(const T& from) {
  return __atomic_load_n(&from, Order);
}
template <int Order = __ATOMIC_RELAXED>
TANDEM_FN void store(unsigned& to, unsigned value) {
  if constexpr (Order != __ATOMIC_RELAXED) machine::release_to_host();
  __atomic_store_n(&to, value, __ATOMIC_RELAXED);
}

#else

template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T load(const T& from) {
  return __atomic_load_n(&from, Order);
}
template <int Order = __ATOMIC_RELAXED>
TANDEM_FN void store(unsigned& to, unsigned value) {
  __atomic_store_n(&to, value, Order);
}
template <int Order = __ATOMIC_RELAXED, class T>
TANDEM_FN T add(T& to, std::type_identity_t<T> amount) {
  return __atomic_fetch_add(&to, amount, Order);
}
template <int Order, class T>
TANDEM_FN T replace(T& at, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  __atomic_compare_exchange_n(&at, &expected, value, false, Order, __ATOMIC_ACQUIRE);
  return expected;
}

#endif

// Relaxed accesses among the threads of one device. A volatile one would be for the host too, and take longer.
template <class Word>
TANDEM_FN Word load_word(const Word& from) {
#if defined(__CUDA_ARCH__)
  bits_of<Word> bits;
  if constexpr (sizeof(Word) == 4) {
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(bits) : "l"(&from));
  } else {
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(bits) : "l"(&from));
  }
  return bits;
#else
  return load(from);
#endif
}

template <class Word>
TANDEM_FN void store_word(Word& to, Word value) {
#if defined(__CUDA_ARCH__)
  if constexpr (sizeof(Word) == 4) {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(&to), "r"(value));
  } else {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(&to), "l"(value));
  }
#else
  __atomic_store_n(&to, value, __ATOMIC_RELAXED);
#endif
}

}  // namespace one_side

template <class T>
TANDEM_FN T add_real(T& to, T amount) {
#if defined(__CUDA_ARCH__)
  return atomicAdd(&to, amount);
#elif defined(__HIP_DEVICE_COMPILE__)
  return __hip_atomic_fetch_add(&to, amount, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
#else
  T seen{};
  __atomic_load(&to, &seen, __ATOMIC_RELAXED);
  for (T sum = seen + amount; !__atomic_compare_exchange(&to, &seen, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED);)
    sum = seen + amount;
  return seen;
#endif
}

// Sets a flag that the other side of the bus can see before the caller reads anything further.
TANDEM_FN inline void announce(unsigned& flag) {
#if defined(__CUDA_ARCH__)
  one_side::store(flag, 1);
  __threadfence_system();
#elif defined(__HIP_DEVICE_COMPILE__)
  one_side::store(flag, 1);
  machine::release_to_host();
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
