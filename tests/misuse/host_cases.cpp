// Each case is a template, so only the one that CASE names is compiled in full. CMakeLists.txt has the verdicts.
#include <tandem/pipeline.hpp>
#include <tandem/tandem.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

using tandem::anywhere;
using tandem::in;
using tandem::inout;
using tandem::on_gpu;
using tandem::out;

tandem::buffer<int> buffer;
std::vector<int> vector;
std::vector<tandem::slice<int>> slices;
int number;

struct overloaded {
  void operator()(in<int>) const;
  void operator()(in<float>) const;
};

void reads(in<int>);
void writes(out<int>);
void reads_all(tandem::list<in<int>>);
void takes_number(int);
int gives_number();

void generic_lambda(auto& rt) {
  rt.submit([](auto) {}, buffer);
}
void generic_loop_body(auto& rt) {
  rt.for_each(1, [](std::size_t, auto) {}, buffer);
}
void overloaded_object(auto& rt) { rt.submit(overloaded{}, buffer); }
void refused_task_is_used(auto& rt) {
  number = rt.submit([](auto) { return 1; }, buffer).get();
}

void loop_without_index(auto& rt) { rt.for_each(1, reads, buffer); }
void predecessors_not_returned(auto& rt) {
  rt.for_each(tandem::ordered(9, [](std::size_t) {}), [](std::size_t) {});
}
void ordered_reduction(auto& rt) {
  rt.reduce(tandem::ordered(9, [](std::size_t i) { return i - 1; }), 0, std::plus<>{}, [](std::size_t) { return 1; });
}
void earlier_in_plain_loop(auto& rt) {
  rt.for_each(9, [](std::size_t, tandem::earlier<int> x) { return x[0]; }, buffer);
}
void earlier_of_another_type(auto& rt) {
  rt.for_each(
      tandem::ordered(9, [](std::size_t i) { return i - 1; }), [](std::size_t, tandem::earlier<int>) { return 0.5; },
      buffer);
}
void earlier_beside_written_view(auto& rt) {
  rt.for_each(
      tandem::ordered(9, [](std::size_t i) { return i - 1; }),
      [](std::size_t, tandem::earlier<int> x, tandem::inout<int>) { return x[0]; }, buffer, buffer);
}
void text_as_length(auto& rt) {
  rt.for_each("ten", [](std::size_t) {});
}
void tiles_outside_loop(auto& rt) { rt.submit(reads, tandem::tiled(buffer, 1)); }
void too_few_arguments(auto& rt) { rt.submit(reads); }
void too_many_arguments(auto& rt) { rt.submit(reads, buffer, 1); }

void buffer_as_buffer(auto& rt) {
  rt.submit([](const tandem::buffer<int>&) {}, buffer);
}
void slice_as_span(auto& rt) {
  rt.submit([](std::span<int>) {}, buffer.slice(0, 1));
}
void span_as_span(auto& rt) {
  rt.submit([](std::span<int>) {}, std::span(vector));
}
void slices_as_vector(auto& rt) {
  rt.submit([](const std::vector<tandem::slice<int>>&) {}, slices);
}
void vector_as_span(auto& rt) {
  rt.submit([](std::span<const int>) {}, vector);
}

void temporary_vector(auto& rt) { rt.submit(reads, std::vector<int>(1)); }
void temporary_buffer(auto& rt) { rt.submit(writes, rt.template alloc<int>(1)); }
void temporary_in_copy(auto& rt) { rt.copy(std::vector<int>(1), buffer); }
void temporaries_in_list(auto& rt) { rt.submit(reads_all, std::vector<std::vector<int>>(1)); }

void writing_to_const(auto& rt) { rt.submit(writes, std::as_const(vector)); }
void other_element_type(auto& rt) {
  rt.submit([](in<float>) {}, buffer);
}
void pointer_as_view(auto& rt) { rt.submit(reads, vector.data()); }
void number_as_list(auto& rt) { rt.submit(reads_all, 1); }

void reference_to_number(auto& rt) {
  rt.submit([](int&) {}, number);
}
void reference_to_vector(auto& rt) {
  rt.submit([](std::vector<int>&) {}, vector);
}
void reference_in_loop(auto& rt) {
  rt.for_each(1, [](std::size_t, int&) {}, number);
}

void void_task_as_value(auto& rt) { rt.submit(takes_number, tandem::task<void>{}); }
void text_as_number(auto& rt) { rt.submit(takes_number, "one"); }

void function_on_gpu(auto& rt) { rt.submit(on_gpu, reads, buffer); }
void string_capture(auto& rt) {
  rt.submit(anywhere, [text = std::string()] {});
}
void string_argument(auto& rt) {
  rt.submit(on_gpu, [](std::string) {}, std::string());
}
void ref_on_gpu(auto& rt) {
  rt.submit(on_gpu, [](int&) {}, std::ref(number));
}
void string_result(auto& rt) {
  rt.submit(on_gpu, [] { return std::string(); });
}
void string_reduction(auto& rt) {
  rt.reduce(anywhere, 1, std::string(), std::plus<>{}, [](std::size_t) { return 'x'; });
}

void recorded_result(auto& rt) {
  std::ignore = rt.record([](auto& tasks) { tasks.submit([] { return std::string(); }); });
}
void recorded_task_argument(auto& rt) {
  std::ignore = rt.record([](auto& tasks) { tasks.submit(takes_number, tandem::task<int>{}); });
}

void buffer_of_strings(auto& rt) { std::ignore = rt.template alloc<std::string>(1); }

struct point {
  int x, y;
};
struct with_array {
  int xy[2];
};
struct with_bits {
  unsigned low : 3;
};
struct with_base : point {
  int z;
};

void reads_tile(tandem::in2d<int>);
void reads_points(in<tandem::soa<point>>);

void buffer_as_tile(auto& rt) { rt.submit(reads_tile, buffer); }
void tile_as_range(auto& rt) { rt.submit(reads, tandem::as_2d(buffer, 1, 1)); }
void tile_as_value(auto& rt) {
  rt.submit([](tandem::slice2d<int>) {}, tandem::as_2d(buffer, 1, 1));
}
void writing_to_const_tile(auto& rt) {
  rt.submit([](tandem::out2d<int>) {}, tandem::as_2d(std::as_const(vector), 1, 1));
}
void temporary_in_tile(auto& rt) { tandem::as_2d(rt.template alloc<int>(1), 1, 1); }

void buffer_as_soa(auto& rt) { rt.submit(reads_points, buffer); }
void temporary_soa(auto& rt) { rt.submit(reads_points, tandem::soa<point>(rt, 1)); }

template <class T>
void make_soa(auto& rt) {
  const tandem::soa<T> all(rt, 1);
}
void soa_of_strings(auto& rt) { make_soa<std::string>(rt); }
void soa_of_arrays(auto& rt) { make_soa<with_array>(rt); }
void soa_of_bits(auto& rt) { make_soa<with_bits>(rt); }
void soa_of_derived(auto& rt) { make_soa<with_base>(rt); }

constexpr auto enqueues = [](tandem::cuda_stream, in<int>) {};
void native_result(auto& rt) {
  rt.submit(on_gpu, [](tandem::cuda_stream) { return 1; });
}
void native_anywhere(auto& rt) { rt.submit(anywhere, enqueues, buffer); }
void unlike_halves(auto& rt) {
  rt.submit(anywhere, tandem::either{[](out<int>) {}, enqueues}, buffer);
}
void swapped_halves(auto& rt) {
  rt.submit(anywhere, tandem::either{enqueues, [](in<int>) {}}, buffer);
}

std::optional<int> next_number();
auto numbers(auto& rt) { return tandem::pipeline(rt, 1).source(tandem::on_cpu, next_number); }

void endless_source(auto& rt) { tandem::pipeline(rt, 1).source(tandem::on_cpu, gives_number); }
void source_on_gpu(auto& rt) {
  tandem::pipeline(rt, 1).source(on_gpu, [] { return std::optional(1); });
}
void stage_of_other_item(auto& rt) { numbers(rt).serial(tandem::on_cpu, reads); }
void stage_after_sink(auto& rt) {
  numbers(rt).serial(tandem::on_cpu, takes_number).serial(tandem::on_cpu, takes_number);
}
void parallel_stage_writes(auto& rt) {
  numbers(rt).parallel(tandem::on_cpu, [](int, inout<int>) {}, buffer);
}
void mutable_gpu_stage(auto& rt) {
  numbers(rt).serial(on_gpu, [sum = 0](int more) mutable { sum += more; });
}

// What the sentences advise.
void remedies(auto& rt) {
  rt.submit([](auto...) {});
  rt.submit(reads, buffer.slice(0, 1));
  rt.submit(writes, std::span(vector));
  rt.submit(reads_all, slices);
  rt.submit(reads_tile, tandem::as_2d(buffer, 1, 1));
  rt.for_each(1, [](std::size_t, inout<int>) {}, vector);
  rt.submit([](int&) {}, std::ref(number));
  rt.submit(tandem::on_cpu.after(tandem::task<void>{}), takes_number, rt.submit(gives_number));
  rt.submit([text = std::string()](std::string more) { return text + more; }, std::string());
  rt.submit(on_gpu, [] TANDEM_FN(in<int> x, int i) { return x[i]; }, buffer, 0);
  rt.submit(anywhere, tandem::either{[](in<int>) {}, enqueues}, buffer);
  std::ignore = rt.record([](auto& tasks) { tasks.submit(writes, buffer); });
  numbers(rt).serial(on_gpu, [](const int&, inout<int>) {}, buffer).serial(tandem::on_cpu, takes_number).run();
}

int main() {
  tandem::runtime rt;
  CASE(rt);
}
