#include "convert/pages/keys.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "convert/explain/like_layers.h"
#include "convert/summary/op_events.h"
#include "convert/summary/sections.h"
#include "convert/xprof/framework_ops.h"
#include "xspace/run/gpu_work.h"
#include "xspace/run/work_costs.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::pages {
namespace {

class KeyFinder {
 public:
  KeyFinder(const Capture& capture, std::optional<std::string_view> only)
      : capture_(capture), only_(only) {}

  views::EventKeys Find(const HostDelays& delays) && {
    if (Wants({KeyOf::kFrameworkOp, KeyOf::kCompiledOp})) AddOps();
    if (Wants({KeyOf::kKernelOfOp})) AddKernels();
    if (Wants({KeyOf::kKind, KeyOf::kOpInLayers, KeyOf::kShape, KeyOf::kShortKernel})) {
      AddWork(explain::LikeLayers(delays));
    }
    std::ranges::stable_sort(keys_.members, {}, &views::EventKeys::Member::event);
    return std::move(keys_);
  }

 private:
  bool Wants(std::initializer_list<KeyOf> families) const {
    return !only_ || std::ranges::count(families, static_cast<KeyOf>(only_->front())) > 0;
  }

  void Add(std::vector<std::string> keys, const Plane& plane, std::span<const Row> rows) {
    if (rows.empty() || (only_ && std::ranges::count(keys, *only_) == 0)) return;
    const auto group = static_cast<uint32_t>(keys_.groups.size());
    keys_.groups.push_back(std::move(keys));
    for (const Row row : rows) keys_.members.push_back({{plane.index, row}, group});
  }

  void AddOps() {
    const auto add = [&](const Op& op, const Plane& plane, std::span<const Row> rows) {
      std::vector<std::string> keys = {
          plane.is_host() ? Key(KeyOf::kFrameworkOp, {"Host", op.name()})
                          : Key(KeyOf::kFrameworkOp, {"Device", xprof::FrameworkNameOf(op)})};
      if (!plane.is_host() || op.is_instruction()) {
        keys.push_back(CompiledOpKey(op));
      }
      Add(std::move(keys), plane, rows);
    };
    summary::ForEachGpuOp(capture_, add);
    summary::ForEachTpuOp(capture_, add);
    summary::ForEachHostOp(capture_, add);
  }

  void AddKernels() {
    for (const run::GpuWork::Device& device : capture_.Cached<run::GpuWork>().devices()) {
      const std::vector<std::vector<Row>> rows = summary::RowsByKind(device);
      for (size_t i = 0; i < rows.size(); ++i) {
        const run::WorkKind& kind = device.kinds[i];
        Add({Key(KeyOf::kKernelOfOp, {kind.name, OpName::Parse(kind.provenance).name})},
            *device.plane, rows[i]);
      }
    }
  }

  // Of the busiest device, which is the one that the tables of a step add up.
  void AddWork(const explain::LikeLayers& layers) {
    const auto& run = capture_.Cached<run::Run>();
    const run::DeviceWork& device = run.busiest();
    if (run.counted().empty() || device.runs.empty()) return;
    std::vector<std::vector<Row>> rows(device.types.size());
    for (const run::WorkRun& piece : device.runs) {
      if (piece.row != kNoRow) rows[piece.type].push_back(piece.row);
    }
    std::vector<uint32_t> types(rows.size());
    std::iota(types.begin(), types.end(), 0);
    const std::vector<WorkTotal> names = summary::NamesOfWork(run, device, types);
    const run::DeviceCosts& costs = capture_.Cached<run::WorkCosts>().Of(device);
    for (const uint32_t type : types) {
      const WorkTotal& work = names[type];
      const std::string_view kind = vocabulary::KindName(work.kind());
      Add({Key(KeyOf::kKind, {kind}),
           Key(KeyOf::kOpInLayers, {layers.Fold(work.scope()), work.op()}),
           ShapeKeyOfWork(work, costs.ShapeOf(type)), Key(KeyOf::kShortKernel, {work.kernel()})},
          *device.plane, rows[type]);
    }
  }

  // Names it as explain::ShapeCosts does.
  static std::string ShapeKeyOfWork(const WorkTotal& work, const OpShape* known) {
    const OpShape& shape = known != nullptr ? *known : OpShape::default_instance();
    const bool goes_by_name = known == nullptr && work.part() == PART_COPY;
    const std::string& op = !shape.op().empty() ? shape.op()
                            : goes_by_name      ? work.name()
                                                : work.op();
    return ShapeKey(work.kind(), op, shape);
  }

  const Capture& capture_;
  const std::optional<std::string_view> only_;
  views::EventKeys keys_;
};

}  // namespace

std::string Key(KeyOf family, std::initializer_list<std::string_view> names) {
  const size_t hash = std::hash<std::string>()(absl::StrJoin(names, "\n"));
  return static_cast<char>(family) + absl::StrCat(absl::Hex(hash));
}

std::string CompiledOpKey(const Op& op) {
  return Key(KeyOf::kCompiledOp, {absl::StrCat(op.program_id()), op.name()});
}

std::string ShapeKey(KindOfWork kind, std::string_view op, const OpShape& shape) {
  return Key(KeyOf::kShape,
             {vocabulary::KindName(kind), op, shape.shapes(), shape.dtype(), shape.layout()});
}

views::EventKeys KeysOfEvents(const Capture& capture, const HostDelays& delays,
                              std::optional<std::string_view> only) {
  return KeyFinder(capture, only).Find(delays);
}

}  // namespace xplainer::pages
