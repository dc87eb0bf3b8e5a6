#include "spectrogram/sound_file.hpp"

#include <fmt/core.h>
#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <vector>

namespace spectrogram {
namespace {

using sound_handle = std::shared_ptr<SNDFILE>;

constexpr std::size_t samples_per_read = 16384;

// Floating-point files may hold any value; the square of this one still fits a float.
constexpr double loudest_sample = 1e15;

[[noreturn]] void cannot_read(const std::string& path, const std::string& cause) {
  throw std::runtime_error(fmt::format("cannot read {}: {}", path, cause));
}

// libsndfile reports most of these as an unknown format.
std::string why_not_opened(const std::string& path) {
  std::error_code failure;
  const auto status = std::filesystem::status(path, failure);
  if (failure && path != "-") return failure.message();
  if (is_directory(status)) return "it is a directory";
  if (is_regular_file(status) && std::filesystem::is_empty(path, failure)) return "the file is empty";
  return sf_strerror(nullptr);
}

float average(std::span<const double> channels) {
  double sum = 0;
  for (const double sample : channels) {
    if (std::isfinite(sample)) sum += std::clamp(sample, -loudest_sample, loudest_sample);
  }
  return static_cast<float>(sum / static_cast<double>(channels.size()));
}

class mono_reader {
 public:
  mono_reader(std::string path, sound_handle file, std::size_t channels)
      : path_(std::move(path)),
        file_(std::move(file)),
        channels_(channels),
        interleaved_(samples_per_read + channels) {}

  std::size_t operator()(std::span<float> into) {
    std::size_t filled = 0;
    while (filled < into.size() && !ended_) {
      const std::size_t count = decode(std::min(into.size() - filled, interleaved_.size() / channels_));
      for (std::size_t i = 0; i < count; ++i) into[filled++] = average({&interleaved_[i * channels_], channels_});
    }
    return filled;
  }

 private:
  std::size_t decode(std::size_t wanted) {
    const sf_count_t count = sf_readf_double(file_.get(), interleaved_.data(), static_cast<sf_count_t>(wanted));
    const bool damaged = sf_error(file_.get()) != SF_ERR_NO_ERROR;
    ended_ = count <= 0 || damaged;
    frames_ += std::max<sf_count_t>(count, 0);
    if (damaged) {
      const char* const cause = sf_strerror(file_.get());
      if (frames_ == 0) cannot_read(path_, cause);
      fmt::print(stderr, "spectrogram: warning: {} breaks off after {} frames: {}\n", path_, frames_, cause);
    }
    return count > 0 ? static_cast<std::size_t>(count) : 0;
  }

  std::string path_;
  sound_handle file_;
  std::size_t channels_;
  std::vector<double> interleaved_;
  sf_count_t frames_ = 0;
  bool ended_ = false;
};

// A program that writes WAV to a pipe cannot know the length, and claims 2 or 4 GiB. libsndfile would stop there.
bool is_endless_wav(SNDFILE* file, const SF_INFO& header) {
  constexpr double least_claim = 0x7fff0000;
  const int container = header.format & SF_FORMAT_TYPEMASK;
  const double bytes = static_cast<double>(header.frames) / header.samplerate * sf_current_byterate(file);
  return header.seekable == SF_FALSE && (container == SF_FORMAT_WAV || container == SF_FORMAT_WAVEX) &&
         bytes >= least_claim;
}

// The same samples, with no header and so no end.
SF_INFO as_raw(SF_INFO header) {
  const bool big = (header.format & SF_FORMAT_ENDMASK) == SF_ENDIAN_BIG;
  header.format = SF_FORMAT_RAW | (header.format & SF_FORMAT_SUBMASK) | (big ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE);
  return header;
}

sound_handle open_as(const std::string& path, SF_INFO& header) {
  SNDFILE* const file = sf_open(path.c_str(), SFM_READ, &header);
  if (file == nullptr) cannot_read(path, why_not_opened(path));
  return {file, sf_close};
}

}  // namespace

recording open_sound_file(const std::string& path) {
  SF_INFO header{};
  sound_handle file = open_as(path, header);
  if (SF_INFO raw = as_raw(header); is_endless_wav(file.get(), header) && sf_format_check(&raw) != 0) {
    // Both stay open, since they may share standard input.
    const auto both = std::make_shared<std::pair<sound_handle, sound_handle>>(file, open_as(path, raw));
    file = {both, both->second.get()};
  }
  return {static_cast<double>(header.samplerate), static_cast<std::size_t>(header.frames),
          mono_reader(path, file, static_cast<std::size_t>(header.channels))};
}

}  // namespace spectrogram
