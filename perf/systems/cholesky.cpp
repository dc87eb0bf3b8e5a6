// The example's factorisation of a matrix in device memory: as native tasks, as the same calls on streams and events,
// and as one call of cuSOLVER.
#include "cholesky/factorise.hpp"
#include "cholesky/on_stream.hpp"
#include "systems/cuda.hpp"
#include "systems/tandem_gpu.hpp"

#include <algorithm>
#include <deque>

namespace bench {
namespace {

using cholesky::tiling;

std::vector<tiling> shapes(const setting& given) {
  return given.quick ? std::vector<tiling>{{5, 32}} : std::vector<tiling>{{16, 512}, {16, 1024}};
}

// `Array` is cuda::array or tandem_array. Returns the figure of the best of the `ways`, and checks the result of each.
template <class Array>
figure measure(const setting& given, tiling shape, Array& matrix, const std::vector<std::function<void()>>& ways) {
  figure best;
  for (const std::function<void()>& way : ways) {
    cholesky::generate(shape, matrix.host());
    const auto rate = [&] { return matrix.upload(), shape.operations() / seconds_of(way) / 1e9; };
    figure found = sample(given, rate, {.warm_ups = 2, .least = 9}).median("n=" + std::to_string(shape.order()));
    found.details["residual"] = cholesky::residual(shape, matrix.download());
    expect(found.details["residual"] < cholesky::small_residual, "the residual is too large");
    if (found.value > best.value) best = found;
  }
  return best;
}

figures as_tasks(const setting& given) {
  using namespace cholesky::on_stream;
  const auto rt = start_gpu(given);
  figures all;
  for (const tiling shape : shapes(given)) {
    tandem_array<double> matrix(*rt, shape.size());
    tandem::buffer<int> flaws = rt->alloc<int>(shape.tiles, tandem::memory::device);
    const auto factorise = [&] {
      cholesky::factorise(*rt, tandem::on_gpu, shape, matrix.slice(0, shape.size()), flaws, potrf{}, trsm{}, syrk{},
                          gemm{});
      rt->wait();
    };
    all.push_back(measure(given, shape, matrix, {factorise}));
  }
  return all;
}

// The host enqueues everything without waiting. The diagonal and the tile below it have a stream of high priority to
// themselves, the rest of the two leading columns share `count` more, and the other updates `count` usual ones.
// A tile stays on one stream of each set, and events are used only between streams.
class streamed_tiles {
 public:
  streamed_tiles(tiling shape, double* matrix, int* flaws, std::size_t count)
      : shape_(shape),
        matrix_(matrix),
        flaws_(flaws),
        count_(count),
        tiles_(shape.tiles * shape.tiles),
        lanes_(make_lanes(count)),
        solver_(lanes_[0].stream.get()) {}

  void operator()() {
    const int n = static_cast<int>(shape_.width);
    for (std::size_t k = 0; k < shape_.tiles; ++k) {
      update(k, {k, k}, {}, [&](lane&) { solver_.potrf(n, at(k, k), flaws_ + k); });
      for (std::size_t i = k + 1; i < shape_.tiles; ++i) {
        update(k, {i, k}, {{k, k}}, [&](lane& on) { on.blas.trsm(n, at(k, k), at(i, k)); });
      }
      for (std::size_t j = k + 1; j < shape_.tiles; ++j) {
        update(k, {j, j}, {{j, k}}, [&](lane& on) { on.blas.syrk(n, at(j, k), at(j, j)); });
        for (std::size_t i = j + 1; i < shape_.tiles; ++i) {
          update(k, {i, j}, {{i, k}, {j, k}}, [&](lane& on) { on.blas.gemm(n, at(i, k), at(j, k), at(i, j)); });
        }
      }
    }
    cuda::check(cudaStreamSynchronize(lanes_[0].stream.get()), "cudaStreamSynchronize");  // it depends on all the rest
  }

 private:
  struct position {
    std::size_t i, j;
  };

  struct lane {
    explicit lane(bool urgent) : stream(make_stream(urgent)), blas(stream.get()) {}

    cuda::owned<cudaStream_t, cudaStreamDestroy> stream;
    cholesky::cublas blas;
  };

  struct tile {
    cuda::owned<cudaEvent_t, cudaEventDestroy> written{make_event()};
    const lane* writer = nullptr;
  };

  static cudaStream_t make_stream(bool urgent) {
    int usual = 0;
    int highest = 0;
    cudaStream_t made = nullptr;
    cuda::check(cudaDeviceGetStreamPriorityRange(&usual, &highest), "cudaDeviceGetStreamPriorityRange");
    cuda::check(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, urgent ? highest : usual),
                "cudaStreamCreateWithPriority");
    return made;
  }

  static cudaEvent_t make_event() {
    cudaEvent_t made = nullptr;
    cuda::check(cudaEventCreateWithFlags(&made, cudaEventDisableTiming), "cudaEventCreateWithFlags");
    return made;
  }

  static std::deque<lane> make_lanes(std::size_t count) {
    std::deque<lane> all;
    while (all.size() <= 2 * count) all.emplace_back(all.size() <= count);
    return all;
  }

  double* at(std::size_t i, std::size_t j) const { return matrix_ + shape_.offset(i, j); }
  tile& tile_at(position where) { return tiles_[where.i * shape_.tiles + where.j]; }

  lane& lane_for(std::size_t step, position target) {
    if (target.i <= step + 1) return lanes_[0];
    return lanes_[target.j <= step + 1 ? 1 + target.i % count_ : 1 + count_ + (target.i + target.j) % count_];
  }

  template <class Call>
  void update(std::size_t step, position target, std::initializer_list<position> inputs, Call call) {
    lane& on = lane_for(step, target);
    const auto await = [&](const tile& needed) {
      if (needed.writer != &on) cuda::check(cudaStreamWaitEvent(on.stream.get(), needed.written.get()), "a wait");
    };
    for (const position each : inputs) await(tile_at(each));
    tile& output = tile_at(target);
    if (step != 0) await(output);
    call(on);
    output.writer = &on;
    const bool is_final = target.j == step;
    if (is_final || &lane_for(step + 1, target) != &on) {
      cuda::check(cudaEventRecord(output.written.get(), on.stream.get()), "cudaEventRecord");
    }
  }

  const tiling shape_;
  double* const matrix_;
  int* const flaws_;
  const std::size_t count_;
  std::vector<tile> tiles_;
  std::deque<lane> lanes_;
  cholesky::cusolver solver_;
};

figures on_streams(const setting& given) {
  const cuda::stream queue;
  figures all;
  for (const tiling shape : shapes(given)) {
    const cuda::array<double> matrix(queue, shape.size());
    const cuda::array<int> flaws(queue, shape.tiles);
    std::deque<streamed_tiles> ways;
    for (const std::size_t count : {2, 4, 8}) ways.emplace_back(shape, matrix.data(), flaws.data(), count);
    all.push_back(measure(given, shape, matrix, {std::ref(ways[0]), std::ref(ways[1]), std::ref(ways[2])}));
  }
  return all;
}

figures in_one_call(const setting& given) {
  const cuda::stream queue;
  cholesky::cusolver solver(queue);
  const cuda::array<int> flaw(queue, 1);
  figures all;
  for (const tiling tiled : shapes(given)) {
    const tiling whole{1, tiled.order()};
    const cuda::array<double> matrix(queue, whole.size());
    const auto factorise = [&] {
      solver.potrf(static_cast<int>(whole.width), matrix.data(), flaw.data());
      queue.wait();
    };
    all.push_back(measure(given, whole, matrix, {factorise}));
  }
  return all;
}

const enrolment ours("tandem", {{"cholesky", as_tasks}});
const enrolment streams("cuda-streams", {{"cholesky", on_streams}});
const enrolment library("cusolver", {{"cholesky", in_one_call}});

}  // namespace
}  // namespace bench
