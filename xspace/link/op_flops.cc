#include "xspace/link/op_flops.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"

namespace xplainer::link {
namespace {

// Wide enough that no product of dimensions wraps, and exact up to 2^63.
using Count = long double;
using Shape = std::span<const int64_t>;

Count Product(std::span<const int64_t> dims) {
  Count product = 1;
  for (const int64_t dim : dims) product *= static_cast<Count>(dim);
  return product;
}

// Each is empty for an input that is not of that kind, or was not recorded.
struct OpInputs {
  const InputTensors& tensors;
  const InputScalars& scalars;

  std::span<const int64_t> shape(size_t input) const {
    return input < tensors.size() ? tensors[input].dims : std::span<const int64_t>();
  }
  std::span<const int64_t> values(size_t input) const {
    return input < scalars.size() ? scalars[input] : std::span<const int64_t>();
  }
};

// Of (batch..., m, k) by (batch..., k, n), or by a vector.
template <size_t kLeft>
std::optional<Count> MatrixProduct(const OpInputs& inputs) {
  const Shape left = inputs.shape(kLeft);
  const Shape right = inputs.shape(kLeft + 1);
  if (left.empty() || right.empty()) return std::nullopt;
  return 2 * Product(left) * (right.size() > 1 ? static_cast<Count>(right.back()) : 1);
}

// Every weight meets every position of the batch once.
Count ConvolutionCost(Shape weight, int64_t batch, Count positions) {
  return 2 * Product(weight) * static_cast<Count>(batch) * positions;
}

// (input, weight, bias, stride, padding, dilation, transposed, ...)
std::optional<Count> Convolution(const OpInputs& inputs) {
  const Shape input = inputs.shape(0);
  const Shape weight = inputs.shape(1);
  const bool recorded = std::ranges::none_of(std::initializer_list<size_t>{3, 4, 5, 6},
                                             [&](size_t i) { return inputs.values(i).empty(); });
  if (!recorded || input.size() < 3 || weight.size() != input.size()) return std::nullopt;
  if (inputs.values(6)[0] != 0) {
    return ConvolutionCost(weight, input[0], Product(input.subspan(2)));
  }
  Count positions = 1;
  for (size_t axis = 2; axis < input.size(); ++axis) {
    // One value stands for all axes.
    const auto setting = [&](size_t i) {
      const std::span<const int64_t> values = inputs.values(i);
      return static_cast<Count>(values[std::min(axis - 2, values.size() - 1)]);
    };
    const Count reach = setting(5) * static_cast<Count>(weight[axis] - 1) + 1;
    const Count slack = static_cast<Count>(input[axis]) + 2 * setting(4) - reach;
    if (setting(3) <= 0 || slack < 0) return std::nullopt;
    positions *= std::floor(slack / setting(3)) + 1;
  }
  return ConvolutionCost(weight, input[0], positions);
}

// (grad_output, input, weight, bias_sizes, stride, padding, dilation, transposed, output_padding,
// groups, output_mask). Each of the two gradients costs as much as the convolution.
std::optional<Count> ConvolutionBackward(const OpInputs& inputs) {
  const std::span<const int64_t> transposed = inputs.values(7);
  const std::span<const int64_t> wanted = inputs.values(10);
  if (transposed.empty() || wanted.size() < 2) return std::nullopt;
  const Shape walked = inputs.shape(transposed[0] != 0 ? 1 : 0);
  if (walked.size() < 3 || inputs.shape(2).size() != walked.size()) return std::nullopt;
  const int gradients = (wanted[0] != 0 ? 1 : 0) + (wanted[1] != 0 ? 1 : 0);
  return gradients * ConvolutionCost(inputs.shape(2), walked[0], Product(walked.subspan(2)));
}

// Query, key and value are (batch, heads, length, width), from input `kQuery` on. The op has
// `kKeyProducts` matrix products as wide as a key and `kValueProducts` as wide as a value.
template <size_t kQuery, int kKeyProducts, int kValueProducts>
std::optional<Count> Attention(const OpInputs& inputs) {
  const Shape query = inputs.shape(kQuery);
  const Shape value = inputs.shape(kQuery + 2);
  if (query.size() != 4 || value.size() != 4) return std::nullopt;
  const Count scores = Product(query.first(3)) * static_cast<Count>(value[2]);
  return 2 * scores *
         (kKeyProducts * static_cast<Count>(query[3]) +
          kValueProducts * static_cast<Count>(value[3]));
}

using Formula = std::optional<Count> (*)(const OpInputs&);

Formula FormulaOf(std::string_view op) {
  if (!absl::ConsumePrefix(&op, "aten::")) return nullptr;
  if (op == "mm" || op == "bmm" || op == "mv" || op == "_scaled_mm" || op == "_int_mm") {
    return MatrixProduct<0>;
  }
  if (op == "addmm" || op == "addmm_" || op == "_addmm_activation" || op == "baddbmm" ||
      op == "baddbmm_" || op == "addbmm" || op == "addmv") {
    return MatrixProduct<1>;
  }
  if (op == "convolution" || op == "_convolution") return Convolution;
  if (op == "convolution_backward") return ConvolutionBackward;
  if (!absl::ConsumePrefix(&op, "_scaled_dot_product_")) return nullptr;
  const bool backward = absl::ConsumeSuffix(&op, "_backward");
  absl::ConsumeSuffix(&op, "_for_cpu");
  if (op != "flash_attention" && op != "efficient_attention" && op != "cudnn_attention") {
    return nullptr;
  }
  return backward ? Attention<1, 3, 2> : Attention<0, 1, 1>;
}

// Empty if the inputs do not tell.
std::optional<int64_t> FlopsOf(const Plane& host, Row op) {
  const KeyStats stats = host.events.stats(op);
  const OpInputs inputs = {host.tables->tensors[stats.Id(Fact::kTensors)],
                           host.tables->scalars[stats.Id(Fact::kScalars)]};
  const std::optional<Count> count = FormulaOf(host.NameOf(op))(inputs);
  const bool fits = count && *count >= 0 && *count < 0x1p63L;
  return fits ? std::optional(static_cast<int64_t>(*count)) : std::nullopt;
}

struct CostedKernel {
  Row costed_op;
  Row inner_op;
  int64_t duration_ps;
  EventRef event;
};

// By their op.
std::vector<CostedKernel> CostedKernels(const Capture& capture, const LinkedOps& linked) {
  std::vector<CostedKernel> kernels;
  for (const Plane* gpu : capture.Planes(PlaneKind::kGpu)) {
    for (Row row = 0; row < gpu->events.size(); ++row) {
      const OpLink& link = linked.planes[gpu->index].ops[row];
      if (link.costed_op == kNoRow || !IsKernel(gpu->RoleOf(row))) continue;
      kernels.push_back(
          {link.costed_op, link.outer_operator, gpu->events.duration_ps[row], {gpu->index, row}});
    }
  }
  std::ranges::stable_sort(kernels, {}, &CostedKernel::costed_op);
  return kernels;
}

// An op may launch several kernels, some through inner ops that only add a bias or change a layout.
// Its FLOPs go to the inner op of its longest kernel, whose kernels share them by duration.
void ShareAmongKernels(int64_t flops, std::span<const CostedKernel> kernels, LinkedOps& linked) {
  const CostedKernel& longest = *std::ranges::max_element(kernels, {}, &CostedKernel::duration_ps);
  __int128 total_ps = 0;
  for (const CostedKernel& kernel : kernels) {
    if (kernel.inner_op == longest.inner_op) total_ps += kernel.duration_ps;
  }
  int64_t rest = flops;
  for (const CostedKernel& kernel : kernels) {
    if (&kernel == &longest || kernel.inner_op != longest.inner_op || total_ps == 0) continue;
    const auto share = static_cast<int64_t>(__int128{flops} * kernel.duration_ps / total_ps);
    linked.planes[kernel.event.plane].flops[kernel.event.row] = share;
    rest -= share;
  }
  linked.planes[longest.event.plane].flops[longest.event.row] = rest;
}

}  // namespace

bool HasFlopFormula(std::string_view op) { return FormulaOf(op) != nullptr; }

void CountFlops(const Capture& capture, LinkedOps& linked) {
  const Plane& host = *linked.host;
  LinkedOps::OfPlane& on_host = linked.planes[host.index];
  std::vector<Row> costed_ops;
  absl::flat_hash_set<Row> calling_ops;
  for (Row row = 0; row < host.events.size(); ++row) {
    const Row op = on_host.ops[row].costed_op;
    if (op == row) costed_ops.push_back(op);
    if (op != kNoRow && host.RoleOf(row) == EventRole::kRuntimeCall) calling_ops.insert(op);
  }
  const std::vector<CostedKernel> kernels = CostedKernels(capture, linked);
  for (const Row op : costed_ops) {
    const std::optional<int64_t> flops = FlopsOf(host, op);
    if (!flops) continue;
    const auto of_op = std::ranges::equal_range(kernels, op, {}, &CostedKernel::costed_op);
    if (!of_op.empty()) {
      ShareAmongKernels(*flops, of_op, linked);
    } else if (!calling_ops.contains(op)) {
      on_host.flops[op] = *flops;
    }
  }
}

}  // namespace xplainer::link
