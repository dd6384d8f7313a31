// The entry points for XLA and for Python. It needs no special instructions.
//
// Each call checks its shapes before any arithmetic, and keeps the indices that it is given in
// range. An optional array that is absent comes as an empty one.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "kernels.h"
#include "team.h"
#include "xla/ffi/api/ffi.h"

#define EXPORT extern "C" __attribute__((visibility("default")))
#define REQUIRE(condition) \
  if (!(condition)) return ffi::Error::InvalidArgument("jaxdebias kernels: expected " #condition)

namespace {

namespace ffi = xla::ffi;
template <size_t kRank>
using Floats = ffi::Buffer<ffi::F32, kRank>;
template <size_t kRank>
using FloatsOut = ffi::ResultBuffer<ffi::F32, kRank>;
using AnyFloats = ffi::Buffer<ffi::F32>;
using AnyOut = ffi::Result<ffi::AnyBuffer>;
using Ints = ffi::Buffer<ffi::S32>;
using Lists = ffi::Buffer<ffi::S32, 3>;
using Flags = ffi::Buffer<ffi::PRED>;

const Kernels* kernels = nullptr;
Team& team = *new Team;                     // Never destroyed, since its helpers outlive `main`.
constexpr int64_t kWorthSharing = 1 << 14;  // Words that a thread should read, at the least.

template <class Buffer>
bool has_shape(const Buffer& array, std::initializer_list<int64_t> shape) {
  const auto dimensions = array.dimensions();
  return std::equal(dimensions.begin(), dimensions.end(), shape.begin(), shape.end());
}

template <class Buffer>
bool has_size(const Buffer& array, int64_t size) { return int64_t(array.element_count()) == size; }

template <class Buffer>
bool is_absent_or_has_size(const Buffer& array, int64_t size) { return has_size(array, 0) || has_size(array, size); }

// The start of one of an array's `parts` equal parts, or null if the array is empty.
template <class Buffer>
auto part_of(const Buffer& array, int64_t part, int64_t parts) -> decltype(array.typed_data()) {
  return array.element_count() ? array.typed_data() + array.element_count() / parts * part : nullptr;
}

// Aligned memory that this thread keeps between calls. Each use has its own.
enum class Use {
  kRows, kInputs, kNonzero, kMasses, kWeightSums, kScores, kCounts, kPaths, kKeys,
  kListed, kListedFloats, kLiveInputs, kPreviews,
};
template <Use, class T>
T* scratch(int64_t count) {
  thread_local std::vector<T> kept;
  if (kept.size() < size_t(count + 64)) kept.resize(count + 64);
  return (T*)((uintptr_t(kept.data()) + 63) / 64 * 64);
}

// Reads the live rows, which with no `live` are all. The others get zeros, if `clears`.
void read_live_rows(Product& p, const bool* live, int64_t rows, bool clears) {
  const int64_t blocks = p.outputs / kBlock;
  const int64_t inputs = p.format == Format::kBfloat16 ? p.width : p.words;
  // A power of two as the stride would put all rows in the same few sets of the cache.
  p.stride = (inputs + 15) / 32 * 32 + 16;
  p.rows = scratch<Use::kRows, Row>(rows);
  p.inputs = scratch<Use::kInputs, int32_t>((rows + kRowsAtOnce) * p.stride);
  p.nonzero = scratch<Use::kNonzero, int32_t>(rows * p.stride);
  p.masses = p.peaks ? scratch<Use::kMasses, float>(rows * blocks) : nullptr;
  for (int64_t row = 0; row < rows; row++) {
    if (!live || live[row]) {
      p.rows[p.row_count++].index = row;
    } else if (p.peaks) {
      std::fill_n(p.peaks + row * blocks, blocks, 0);
      p.normalizers[row] = 0;
    } else if (clears) {
      std::fill_n(p.y + row * p.outputs, p.outputs, 0);
    }
  }
  team.share(p.row_count, kWorthSharing / p.width,
             [&](int64_t first, int64_t end) { kernels->read_rows(p, first, end); });
}

void multiply_live_rows(Product p, const bool* live, int64_t rows, bool clears) {
  read_live_rows(p, live, rows, clears);
  if (p.row_count == 0) return;
  team.share(p.outputs / kBlock, kWorthSharing / (kBlock * p.words), [&](int64_t first, int64_t end) {
    kernels->multiply(p, first, end, scratch<Use::kWeightSums, int32_t>(8 * p.words));
  });
  if (p.peaks) kernels->find_normalizers(p, 0, p.row_count);
}

// The inputs are [group][row][width], and each group of rows has its own weights.
ffi::Error project(Floats<3> x, Flags live, ffi::AnyBuffer panels, AnyFloats output_scales,
                   AnyFloats output_sums, AnyFloats input_scales, AnyFloats mean, AnyFloats bias,
                   AnyFloats residual, FloatsOut<3> y, FloatsOut<3> peaks, FloatsOut<3> normalizers,
                   int32_t format_number, int32_t activation, bool clears) {
  REQUIRE(kernels);
  REQUIRE(0 <= format_number && format_number <= int(Format::kInt8));
  REQUIRE(0 <= activation && activation <= int(Activation::kTanhGelu));
  const Format format = Format(format_number);
  const bool is_int8 = format == Format::kInt8;
  const int64_t groups = x.dimensions()[0], rows = x.dimensions()[1], width = x.dimensions()[2];
  const int64_t outputs = y->dimensions()[2], inputs_in_word = int64_t{1} << format_number;
  const int64_t words = width / inputs_in_word;
  REQUIRE(width > 0 && width % (is_int8 ? 64 : inputs_in_word) == 0);
  REQUIRE(outputs > 0 && outputs % kBlock == 0);
  REQUIRE(has_shape(*y, {groups, rows, outputs}) && has_size(live, groups * rows));
  REQUIRE(has_shape(panels, {groups, outputs / kPanel, words, kPanel}));
  REQUIRE(panels.size_bytes() == 4 * panels.element_count());
  REQUIRE(has_size(output_scales, is_int8 * groups * outputs) && has_size(input_scales, is_int8 * groups * width));
  REQUIRE(has_size(output_sums, is_int8 * groups * outputs) && has_size(mean, is_int8 * groups * width));
  REQUIRE(is_absent_or_has_size(bias, groups * outputs));
  REQUIRE(is_absent_or_has_size(residual, groups * rows * outputs));
  REQUIRE(is_absent_or_has_size(*normalizers, groups * rows));
  REQUIRE(has_size(*peaks, normalizers->element_count() * (outputs / kBlock)));

  for (int64_t group = 0; group < groups; group++) {
    auto mine = [&](const auto& array) { return part_of(array, group, groups); };
    Product p{};
    p.format = format;
    p.width = width;
    p.words = words;
    p.outputs = outputs;
    p.x = mine(x);
    p.panels = (const int32_t*)panels.untyped_data() + group * outputs * words;
    p.output_scales = mine(output_scales);
    p.output_sums = mine(output_sums);
    p.input_scales = mine(input_scales);
    p.mean = mine(mean);
    p.bias = mine(bias);
    p.residual = mine(residual);
    p.activation = Activation(activation);
    p.y = mine(*y);
    p.peaks = mine(*peaks);
    p.normalizers = mine(*normalizers);
    multiply_live_rows(p, mine(live), rows, clears);
  }
  return ffi::Error::Success();
}

// A product in int8 with one matrix, as yet with no inputs and no results.
Product in_int8(ffi::AnyBuffer weights, AnyFloats output_scales, AnyFloats output_sums, AnyFloats input_scales,
                AnyFloats mean, AnyFloats bias) {
  Product p{};
  p.format = Format::kInt8;
  p.width = input_scales.element_count();
  p.words = p.width / 4;
  p.outputs = output_scales.element_count();
  p.panels = (const int32_t*)weights.untyped_data();
  p.output_scales = output_scales.typed_data();
  p.output_sums = output_sums.typed_data();
  p.input_scales = input_scales.typed_data();
  p.mean = mean.typed_data();
  p.bias = part_of(bias, 0, 1);
  const bool fits = p.width > 0 && p.width % 64 == 0 && int64_t(weights.size_bytes()) == p.outputs * p.width &&
                    has_size(output_sums, p.outputs) && has_size(mean, p.width) &&
                    is_absent_or_has_size(bias, p.outputs);
  return fits ? p : Product{};
}

// The logits of one list of tokens, for the rows that share it. `p` has all tokens' weights.
void multiply_list(Product p, const int32_t* list, int64_t size, const bool* live, int64_t rows) {
  const Product all = p;
  p.outputs = size;
  read_live_rows(p, live, rows, false);
  if (p.row_count == 0) return;
  int32_t* tokens = scratch<Use::kListed, int32_t>(size);
  float *scales = scratch<Use::kListedFloats, float>(3 * size), *sums = scales + size, *bias = sums + size;
  int64_t count = 0;
  for (; count < size && 0 <= list[count] && list[count] < all.outputs; count++) {
    const int32_t token = tokens[count] = list[count];
    scales[count] = all.output_scales[token];
    sums[count] = all.output_sums[token];
    bias[count] = all.bias ? all.bias[token] : 0;
  }
  for (; count % kBlock; count++) tokens[count] = scales[count] = sums[count] = 0, bias[count] = -INFINITY;
  p.output_scales = scales, p.output_sums = sums, p.bias = bias;
  kernels->multiply_listed(p, tokens, count / kBlock);
  for (int64_t r = 0; r < p.row_count; r++) {
    const int64_t start = p.rows[r].index * size + count, end = start - count + size;
    std::fill(p.y + start, p.y + end, -INFINITY);
    std::fill(p.peaks + start / kBlock, p.peaks + end / kBlock, -INFINITY);
    std::fill(p.masses + start / kBlock, p.masses + end / kBlock, 0);
  }
  kernels->find_normalizers(p, 0, p.row_count);
}

// The inputs are [list][row][width]. A list ends at its first token that is out of range.
ffi::Error project_listed(Floats<3> x, Flags live, Ints lists, ffi::AnyBuffer weights, AnyFloats output_scales,
                          AnyFloats output_sums, AnyFloats input_scales, AnyFloats mean, AnyFloats bias,
                          FloatsOut<3> y, FloatsOut<3> peaks, FloatsOut<3> normalizers) {
  const Product all = in_int8(weights, output_scales, output_sums, input_scales, mean, bias);
  const int64_t groups = x.dimensions()[0], rows = x.dimensions()[1], size = y->dimensions()[2];
  REQUIRE(kernels);
  REQUIRE(all.outputs > 0 && x.dimensions()[2] == all.width && size > 0 && size % kBlock == 0);
  REQUIRE(has_shape(*y, {groups, rows, size}) && has_size(live, groups * rows) && has_size(lists, groups * size));
  REQUIRE(has_size(*normalizers, groups * rows) && has_size(*peaks, groups * rows * size / kBlock));
  team.share(groups, 1, [&](int64_t first, int64_t end) {
    for (int64_t group = first; group < end; group++) {
      auto mine = [&](const auto& array) { return part_of(array, group, groups); };
      Product p = all;
      p.x = mine(x), p.y = mine(*y), p.peaks = mine(*peaks), p.normalizers = mine(*normalizers);
      multiply_list(p, mine(lists), size, mine(live), rows);
    }
  });
  return ffi::Error::Success();
}

// For each live row, the outputs of a packed product that are highest, and then -1 as a filler.
ffi::Error leading_outputs(Floats<3> x, Flags live, ffi::AnyBuffer panels, AnyFloats output_scales,
                           AnyFloats output_sums, AnyFloats input_scales, AnyFloats mean, AnyFloats bias,
                           ffi::Result<Lists> leaders) {
  Product p = in_int8(panels, output_scales, output_sums, input_scales, mean, bias);
  const int64_t rows = x.dimensions()[0] * x.dimensions()[1], most = leaders->dimensions()[2];
  REQUIRE(kernels);
  REQUIRE(p.outputs > 0 && p.outputs % kBlock == 0 && x.dimensions()[2] == p.width);
  REQUIRE(has_size(live, rows) && has_size(*leaders, rows * most));
  std::fill_n(leaders->typed_data(), rows * most, -1);
  // A few rows at a time, so that their outputs are still in the cache when they are read.
  constexpr int64_t kRows = 24;
  float* inputs = scratch<Use::kLiveInputs, float>(kRows * p.width);
  p.x = inputs, p.y = scratch<Use::kPreviews, float>(kRows * p.outputs);
  for (int64_t row = 0; row < rows;) {
    int64_t taken[kRows], count = 0;
    for (; row < rows && count < kRows; row++) {
      if (!live.typed_data()[row]) continue;
      std::copy_n(x.typed_data() + row * p.width, p.width, inputs + count * p.width);
      taken[count++] = row;
    }
    multiply_live_rows(p, nullptr, count, false);
    team.share(count, 1, [&](int64_t first, int64_t end) {
      for (int64_t r = first; r < end; r++) {
        int32_t* own = leaders->typed_data() + taken[r] * most;
        float* room = scratch<Use::kScores, float>(2 * p.outputs + kStripe);
        std::fill(own + kernels->find_leaders(p.y + r * p.outputs, p.outputs, own, most, room), own + most, -1);
      }
    });
  }
  return ffi::Error::Success();
}

ffi::Error normalize(Floats<3> x, Floats<1> weight, Floats<1> bias, FloatsOut<3> y, float epsilon) {
  const int64_t width = x.dimensions()[2], rows = x.dimensions()[0] * x.dimensions()[1];
  REQUIRE(kernels);
  REQUIRE(width > 0 && width % kStripe == 0);
  REQUIRE(has_size(weight, width) && is_absent_or_has_size(bias, width) && has_size(*y, rows * width));
  const Norm norm{width, epsilon, x.typed_data(), weight.typed_data(), part_of(bias, 0, 1), y->typed_data()};
  kernels->normalize(norm, 0, rows);
  return ffi::Error::Success();
}

// A copy of one sentence's counts and paths that points at nothing beyond its own keys.
void keep_in_range(Attention& a, int64_t nodes) {
  int32_t* counts = scratch<Use::kCounts, int32_t>(a.rows);
  for (int64_t row = 0; row < a.rows; row++) counts[row] = std::clamp<int64_t>(a.counts[row], 0, a.length);
  a.counts = counts;
  if (!a.paths) return;
  int32_t* paths = scratch<Use::kPaths, int32_t>(a.rows * a.length);
  for (int64_t row = 0; row < a.rows; row++) {
    const int64_t start = row * a.length, end = start + (counts[row] + kStripe - 1) / kStripe * kStripe;
    for (int64_t i = start; i < end; i++) paths[i] = std::clamp<int64_t>(a.paths[i], 0, nodes - 1);
  }
  a.paths = paths;
}

// The bias is [sentence][head][row][key], where each axis but the last may have a size of 1.
ffi::Error attend(Floats<4> queries, ffi::AnyBuffer keys, ffi::AnyBuffer values, Ints paths, Ints counts,
                  Floats<4> bias, FloatsOut<4> mixed, FloatsOut<3> normalizers, FloatsOut<4> weights) {
  const auto shape = queries.dimensions(), biases = bias.dimensions();
  const int64_t sentences = shape[0], rows = shape[1], heads = shape[2], depth = shape[3], length = biases[3];
  REQUIRE(kernels);
  REQUIRE(queries.element_count() > 0 && depth % kStripe == 0 && length > 0 && length % kStripe == 0);
  REQUIRE(biases[0] == 1 || biases[0] == sentences);
  REQUIRE((biases[1] == 1 || biases[1] == heads) && (biases[2] == 1 || biases[2] == rows));
  REQUIRE(keys.element_type() == ffi::F16 || keys.element_type() == ffi::F32);
  REQUIRE(values.element_type() == keys.element_type());
  REQUIRE(has_size(counts, sentences * rows) && has_size(*normalizers, sentences * rows * heads));
  REQUIRE(has_shape(*mixed, {sentences, rows, heads, depth}));
  const int64_t nodes = keys.element_count() / (sentences * heads * depth);
  if (has_size(paths, 0)) {
    REQUIRE(has_shape(keys, {sentences, heads, depth, length}) && has_shape(values, {sentences, heads, length, depth}));
    REQUIRE(is_absent_or_has_size(*weights, sentences * heads * rows * length));
  } else {
    REQUIRE(nodes > 0 && has_shape(keys, {sentences * nodes, heads, depth}));
    REQUIRE(has_shape(values, {sentences * nodes, heads, depth}) && has_shape(paths, {sentences, rows, length}));
    REQUIRE(biases[2] == 1 && has_size(*weights, 0));
  }

  team.share(sentences * heads, kWorthSharing / (rows * depth * 32), [&](int64_t first, int64_t end) {
    for (int64_t sentence = first / heads; sentence * heads < end; sentence++) {
      auto mine = [&](const auto& array) { return part_of(array, sentence, sentences); };
      const int64_t skipped = keys.size_bytes() / sentences * sentence;
      Attention a{};
      a.rows = rows;
      a.heads = heads;
      a.depth = depth;
      a.length = length;
      a.queries = mine(queries);
      a.keys = (const char*)keys.untyped_data() + skipped;
      a.values = (const char*)values.untyped_data() + skipped;
      a.is_half = keys.element_type() == ffi::F16;
      a.paths = mine(paths);
      a.counts = mine(counts);
      a.bias = part_of(bias, sentence % biases[0], biases[0]);
      a.bias_per_head = biases[1] > 1 ? biases[2] * length : 0;
      a.bias_per_row = biases[2] > 1 ? length : 0;
      a.mixed = mine(*mixed);
      a.normalizers = mine(*normalizers);
      a.weights = mine(*weights);
      keep_in_range(a, nodes);
      kernels->attend(a, std::max<int64_t>(first - sentence * heads, 0), std::min(end - sentence * heads, heads),
                      scratch<Use::kScores, float>(kRowsOfAttention * length));
    }
  });
  return ffi::Error::Success();
}

void keep(const float* from, float* to, int64_t count) { std::copy_n(from, count, to); }
void keep(const float* from, uint16_t* to, int64_t count) { kernels->to_halves(from, to, count); }

// Checks new keys and values, and calls `work` with the two caches as arrays of their own type.
template <class Work>
ffi::Error with_caches(Floats<4> keys, Floats<4> values, AnyOut kept_keys, AnyOut kept_values, Work work) {
  const auto shape = keys.dimensions();
  const auto type = kept_keys->element_type();
  REQUIRE(kernels);
  REQUIRE(keys.element_count() > 0 && shape[3] % kStripe == 0);
  REQUIRE(has_shape(values, {shape[0], shape[1], shape[2], shape[3]}));
  REQUIRE((type == ffi::F16 || type == ffi::F32) && kept_values->element_type() == type);
  REQUIRE(kept_keys->element_count() > 0 && has_size(*kept_values, kept_keys->element_count()));
  if (type == ffi::F16) work((uint16_t*)kept_keys->untyped_data(), (uint16_t*)kept_values->untyped_data());
  else work((float*)kept_keys->untyped_data(), (float*)kept_values->untyped_data());
  return ffi::Error::Success();
}

// From [sentence][key][head][depth] to the layouts of attention without paths. A key that is not
// live is never read, and becomes zeros.
ffi::Error lay_out(Floats<4> keys, Floats<4> values, Flags live, AnyOut kept_keys, AnyOut kept_values) {
  const auto shape = keys.dimensions();
  const int64_t length = shape[1], heads = shape[2], depth = shape[3];
  REQUIRE(has_size(*kept_keys, keys.element_count()) && has_size(live, shape[0] * length));
  return with_caches(keys, values, kept_keys, kept_values, [&](auto* to_keys, auto* to_values) {
    // A few keys at a time, so that they are written to whole lines of the cache.
    auto* few = scratch<Use::kKeys, std::remove_pointer_t<decltype(to_keys)>>(kStripe * depth);
    for (int64_t head = 0; head < shape[0] * heads; head++) {  // Counted over all sentences.
      const bool* is_live = live.typed_data() + head / heads * length;
      std::fill_n(to_keys + head * depth * length, depth * length, 0);
      std::fill_n(to_values + head * depth * length, depth * length, 0);
      for (int64_t first = 0; first < length; first += kStripe) {
        const int64_t count = std::min<int64_t>(kStripe, length - first);
        if (std::find(is_live + first, is_live + first + count, true) == is_live + first + count) continue;
        for (int64_t place = first; place < first + count; place++) {
          const int64_t from = ((head / heads * length + place) * heads + head % heads) * depth;
          if (!is_live[place]) std::fill_n(few + (place - first) * depth, depth, 0);
          else keep(keys.typed_data() + from, few + (place - first) * depth, depth);
          if (is_live[place]) keep(values.typed_data() + from, to_values + (head * length + place) * depth, depth);
        }
        for (int64_t d = 0; d < depth; d++)
          for (int64_t i = 0; i < count; i++) to_keys[(head * depth + d) * length + first + i] = few[i * depth + d];
      }
    }
  });
}

// Writes each row's keys and values to its node. The results are the pools that were given.
ffi::Error remember(ffi::AnyBuffer, ffi::AnyBuffer, Floats<4> keys, Floats<4> values, Ints nodes,
                    AnyOut kept_keys, AnyOut kept_values) {
  const int64_t rows = keys.dimensions()[0] * keys.dimensions()[1], width = keys.dimensions()[2] * keys.dimensions()[3];
  REQUIRE(has_size(nodes, rows) && int64_t(kept_keys->element_count()) >= width);
  return with_caches(keys, values, kept_keys, kept_values, [&](auto* to_keys, auto* to_values) {
    for (int64_t row = 0; row < rows; row++) {
      const int64_t node = std::clamp<int64_t>(nodes.typed_data()[row], 0, kept_keys->element_count() / width - 1);
      keep(keys.typed_data() + row * width, to_keys + node * width, width);
      keep(values.typed_data() + row * width, to_values + node * width, width);
    }
  });
}

}  // namespace

// Uses the named instruction set from now on, if it was built and this processor has it.
EXPORT bool jaxdebias_select(const char* name, const int* spare_cores) {
  const Kernels* found = kernels_named(name);
  if (!found) return false;
  kernels = found;
  team.spare_cores = spare_cores;
  return true;
}

#pragma GCC visibility push(default)
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_project, project,
    ffi::Ffi::Bind().Arg<Floats<3>>().Arg<Flags>().Arg<ffi::AnyBuffer>()
        .Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>()
        .Ret<Floats<3>>().Ret<Floats<3>>().Ret<Floats<3>>()
        .Attr<int32_t>("format").Attr<int32_t>("activation").Attr<bool>("clears"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_project_listed, project_listed,
    ffi::Ffi::Bind().Arg<Floats<3>>().Arg<Flags>().Arg<Ints>().Arg<ffi::AnyBuffer>()
        .Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>()
        .Ret<Floats<3>>().Ret<Floats<3>>().Ret<Floats<3>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_leading_outputs, leading_outputs,
    ffi::Ffi::Bind().Arg<Floats<3>>().Arg<Flags>().Arg<ffi::AnyBuffer>()
        .Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>().Arg<AnyFloats>()
        .Ret<Lists>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_normalize, normalize,
    ffi::Ffi::Bind().Arg<Floats<3>>().Arg<Floats<1>>().Arg<Floats<1>>().Ret<Floats<3>>().Attr<float>("epsilon"));
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_attend, attend,
    ffi::Ffi::Bind().Arg<Floats<4>>().Arg<ffi::AnyBuffer>().Arg<ffi::AnyBuffer>().Arg<Ints>().Arg<Ints>()
        .Arg<Floats<4>>().Ret<Floats<4>>().Ret<Floats<3>>().Ret<Floats<4>>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_lay_out, lay_out,
    ffi::Ffi::Bind().Arg<Floats<4>>().Arg<Floats<4>>().Arg<Flags>().Ret<ffi::AnyBuffer>().Ret<ffi::AnyBuffer>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(
    jaxdebias_remember, remember,
    ffi::Ffi::Bind().Arg<ffi::AnyBuffer>().Arg<ffi::AnyBuffer>().Arg<Floats<4>>().Arg<Floats<4>>().Arg<Ints>()
        .Ret<ffi::AnyBuffer>().Ret<ffi::AnyBuffer>());
#pragma GCC visibility pop
