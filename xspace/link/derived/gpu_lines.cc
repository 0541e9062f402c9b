#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "xspace/link/derived/device_lines.h"
#include "xspace/link/derived/stack_line.h"
#include "xspace/link/time_order.h"

namespace xplainer::link {
namespace {

using enum StatKey;

constexpr int64_t kDisplayIdsPerStream = 7;
// Each of its stats is named after a scope range and holds that range's parent.
constexpr std::string_view kScopeRangePlane = "/host:__ScopeRangeCallStack__";
// What JAX stores as the `tf_op` of every kernel.
constexpr std::string_view kPlaceholderOp = "XlaModule:";

// CUDA's other calls, such as cuStreamSynchronize, carry the same stats as a launch.
bool IsLaunch(const EventType& type) {
  return !type.name.starts_with("cu") || absl::StrContains(type.name, "Launch");
}

void CountLaunches(const Plane& host, const std::vector<const Plane*>& gpus, GpuSources& sources) {
  const GroupColumn groups = sources.groups.Of(host);
  const std::vector<bool> is_launch = host.MapTypes(IsLaunch);
  const OpColumn ops = sources.ops.Of(host);
  host.ForEachWith(MaskOf(kCorrelationId), [&](Row row, KeyStats) {
    const auto device = static_cast<uint64_t>(ops.LaunchedGpu(row).value_or(-1));
    if (device >= gpus.size()) return;
    if (groups[row] == kNoGroup || !is_launch[host.events.type[row]]) return;
    GpuSources::LaunchTotals& totals = sources.launches[gpus[device]->index][groups[row]];
    totals.span.Enclose(host.events.span(row));
    ++totals.count;
    AddSaturating(totals.total_ps, host.events.duration_ps[row]);
    totals.longest_ps = std::max(totals.longest_ps, host.events.duration_ps[row]);
  });
}

std::vector<uint64_t> ProgramIds(const std::vector<const Plane*>& gpus) {
  std::set<uint64_t> ids;
  for (const Plane* gpu : gpus) {
    gpu->ForEachWith(MaskOf(kProgramId),
                     [&](Row, KeyStats stats) { ids.insert(stats.IntOr(kProgramId, 0)); });
  }
  return {ids.begin(), ids.end()};
}

// What one kernel adds to its stream's lines.
struct KernelStacks {
  TypeStack module;
  TypeStack xla_ops;
  TypeStack command_buffer;
  FrameworkStacks framework;
};

// Works out each combination of a kernel's names once.
class KernelNames {
 public:
  KernelNames(const GpuSources& sources, const Plane& plane, DerivedTypes& types)
      : sources_(sources), plane_(plane), ops_(sources.ops.Of(plane)), types_(types) {}

  // Valid until the next call.
  const KernelStacks& Of(Row row) {
    const KeyStats stats = plane_.events.stats(row);
    const Key key = {stats.Text(kHloOp),  stats.Text(kHloModule), ops_.OpId(row),
                     stats.Text(kOpPath), stats.Int(kProgramId),  stats.IntOr(kCudaGraphId, 0)};
    const auto [entry, added] = known_.try_emplace(key);
    if (added) entry->second = Make(stats, ops_.Op(row));
    return entry->second;
  }

 private:
  using Key = std::tuple<TextId, TextId, TextId, TextId, std::optional<int64_t>, int64_t>;

  KernelStacks Make(KeyStats stats, std::string_view framework_op) const {
    const std::string_view module = Text(stats, kHloModule);
    const std::optional<uint64_t> program = stats.Int(kProgramId);
    KernelStacks stacks;
    if (!module.empty()) {
      stacks.module = {types_.Named(program ? absl::StrCat(module, "(", *program, ")") : module)};
    }
    if (const int64_t graph = stats.IntOr(kCudaGraphId, 0); graph != 0) {
      stacks.command_buffer = {types_.Named(absl::StrCat("Command Buffer ", graph))};
    }
    if (Text(stats, kHloOp).empty()) {
      stacks.framework = FrameworkStacks::Of(framework_op, "", types_);
      return stacks;
    }
    const std::vector<std::string_view> ops = absl::StrSplit(Text(stats, kHloOp), "::");
    const std::string owner = program ? absl::StrCat(*program) : std::string(module);
    for (const std::string_view op : WithinDepthLimit(ops)) {
      stacks.xla_ops.push_back(types_.Named(absl::StrCat(owner, "/", op), op));
    }
    const hlo::Module* compiled = program ? sources_.modules->Find(*program) : nullptr;
    const hlo::Instruction* instruction =
        compiled != nullptr ? compiled->Find(ops.back()) : nullptr;
    stacks.framework =
        instruction != nullptr ? FromInstruction(*instruction) : FromKernel(stats, framework_op);
    return stacks;
  }

  FrameworkStacks FromInstruction(const hlo::Instruction& instruction) const {
    const hlo::Source source = instruction.FindSource();
    const std::string_view file = std::string_view(source.file).substr(source.file.rfind('/') + 1);
    const bool named = !instruction.op_name.empty() || !instruction.op_type.empty();
    return FrameworkStacks::Of(named ? instruction.Provenance() : "",
                               file.empty() ? "" : absl::StrCat(file, ":", source.line), types_);
  }

  FrameworkStacks FromKernel(KeyStats stats, std::string_view op) const {
    const std::string_view path = Text(stats, kOpPath);
    if (!path.empty()) return FrameworkStacks::Of(absl::StrCat(path, ":"), "", types_);

    return FrameworkStacks::Of(op == kPlaceholderOp ? "" : op, "", types_);
  }

  std::string_view Text(KeyStats stats, StatKey key) const { return plane_.texts[stats.Text(key)]; }

  const GpuSources& sources_;
  const Plane& plane_;
  const OpColumn ops_;
  DerivedTypes& types_;
  absl::flat_hash_map<Key, KernelStacks> known_;
};

// The lines below one stream.
class StreamLines {
 public:
  StreamLines(const GpuSources& sources, const Line& stream, int64_t stream_display_id)
      : sources_(sources),
        scopes_(Below(stream, stream_display_id + 1, "Framework Name Scope")),
        ops_(Below(stream, stream_display_id + 2, "Framework Ops")),
        modules_(Below(stream, stream_display_id + 3, "XLA Modules")),
        xla_ops_(Below(stream, stream_display_id + 4, "XLA Ops")),
        source_(Below(stream, stream_display_id + 5, "Source code")),
        command_buffers_(Below(stream, stream_display_id + 6, "Command Buffers")) {
    modules_.Encloses(command_buffers_);
    modules_.Encloses(scopes_);
    modules_.Encloses(xla_ops_);
    scopes_.Encloses(ops_);
  }

  void Add(const KernelStacks& stacks, KeyStats stats, TimeSpan span, int64_t group) {
    const std::span<const int64_t> ranges = ScopeRanges(stats);
    modules_.Add(stacks.module, span, group, ranges);
    const bool range_for_each = ranges.size() == stacks.xla_ops.size();
    xla_ops_.Add(stacks.xla_ops, span, group, range_for_each ? ranges : ranges.first(0));
    if (!stacks.command_buffer.empty()) AddGraphNode(stacks, stats, span, group);
    if (!stacks.xla_ops.empty() && stacks.framework.op.empty()) ops_.Close();
    scopes_.Add(stacks.framework.scopes, span, group);
    ops_.Add(stacks.framework.op, span, group);
    source_.Add(stacks.framework.source, span, group);
  }

  void MoveTo(std::vector<DerivedLine>& lines) && {
    for (StackLine* line : {&scopes_, &ops_, &modules_, &xla_ops_, &source_, &command_buffers_}) {
      lines.push_back(std::move(*line).Take());
    }
  }

 private:
  static StackLine Below(const Line& stream, int64_t display_id, std::string_view name) {
    return {display_id, absl::StrCat(name, " - from #", stream.id), StackLine::Gaps::kBridged};
  }

  // Outermost first.
  std::span<const int64_t> ScopeRanges(KeyStats stats) {
    ranges_.clear();
    if (!stats.Has(kScopeRangeId)) return ranges_;
    ranges_.push_back(stats.IntOr(kScopeRangeId, 0));
    // The limit also ends a walk whose ids form a cycle.
    while (ranges_.size() < kMostDerivedLevels) {
      const auto parent = sources_.parent_ranges.find(ranges_.back());
      if (parent == sources_.parent_ranges.end()) break;
      ranges_.push_back(parent->second);
    }
    std::ranges::reverse(ranges_);
    return ranges_;
  }

  // All the kernels of one run of a CUDA graph have that launch's correlation id.
  void AddGraphNode(const KernelStacks& stacks, KeyStats stats, TimeSpan span, int64_t group) {
    const std::optional<int64_t> launch = stats.Int(kCorrelationId);
    command_buffers_.Add(stacks.command_buffer, span, group,
                         launch ? std::span(&*launch, 1) : std::span<const int64_t>());
    const auto add_ids = [&](StackLine& line) {
      line.SetStat({"cuda_graph_id", stats.IntOr(kCudaGraphId, 0)});
      if (launch) line.SetStat({"correlation_id", *launch});
    };
    add_ids(command_buffers_);
    if (!stacks.xla_ops.empty()) add_ids(xla_ops_);
  }

  const GpuSources& sources_;
  StackLine scopes_;
  StackLine ops_;
  StackLine modules_;
  StackLine xla_ops_;
  StackLine source_;
  StackLine command_buffers_;
  std::vector<int64_t> ranges_;
};

// Positions in Plane::lines: compute streams first, then the busiest.
std::vector<size_t> RankStreams(const Plane& plane) {
  std::vector<size_t> ranked(plane.lines.size());
  std::iota(ranked.begin(), ranked.end(), 0);
  std::ranges::stable_sort(ranked, std::greater(), [&](size_t index) {
    const Line& line = plane.lines[index];
    return std::pair(absl::StrContains(line.name, "Compute"), line.end - line.begin);
  });
  return ranked;
}

void DeriveStreamLines(const GpuSources& sources, const Plane& plane, DerivedTypes& types,
                       DerivedPlane& derived) {
  const GroupColumn groups = sources.groups.Of(plane);
  const OpColumn ops = sources.ops.Of(plane);
  KernelNames names(sources, plane, types);
  derived.display_ids.resize(plane.lines.size());
  int64_t display_id = 1;
  for (const size_t index : RankStreams(plane)) {
    const Line& stream = plane.lines[index];
    StreamLines lines(sources, stream, display_id);
    for (const Row row : stream.rows()) {
      const KeyStats stats = plane.events.stats(row);
      if (!ops.IsKernel(row) && !stats.Has(kCudaGraphExecId)) continue;
      lines.Add(names.Of(row), stats, plane.events.span(row), groups[row]);
    }
    std::move(lines).MoveTo(derived.lines);
    derived.display_ids[index] = display_id;
    display_id += kDisplayIdsPerStream;
  }
}

DerivedLine StepsLine(const Groups& groups, const Plane& plane, DerivedTypes& types) {
  StackLine steps(kFirstDerivedLineId, "Steps", StackLine::Gaps::kBridged);
  if (groups.all().empty()) return std::move(steps).Take();
  const GroupColumn group_of = groups.Of(plane);
  int64_t open_group = kNoGroup;
  TypeIndex type = 0;
  ForEachInTimeOrder(plane, [&](Row row) {
    const Group* group = groups.Find(group_of[row]);
    if (group == nullptr) return;
    const bool opens = std::exchange(open_group, group->id) != group->id;
    if (opens) type = types.Named(absl::StrCat(group->id));
    steps.Add({&type, 1}, plane.events.span(row), group->id);
    if (opens) steps.SetStat({"step_name", group->name});
  });
  return std::move(steps).Take();
}

DerivedLine LaunchStatsLine(const GpuSources& sources, const Plane& plane, DerivedTypes& types) {
  const auto& by_group = sources.launches[plane.index];
  std::vector<std::pair<int64_t, GpuSources::LaunchTotals>> launches(by_group.begin(),
                                                                     by_group.end());
  std::ranges::stable_sort(launches, {}, [](const auto& entry) {
    return std::pair(entry.second.span.start_ps, -entry.second.span.end_ps);
  });
  DerivedLine line = {.display_id = kFirstDerivedLineId + 1, .name = "Launch Stats"};
  for (const auto& [id, totals] : launches) {
    const Group* group = sources.groups.Find(id);
    if (group == nullptr) continue;
    const uint32_t event =
        line.Append(types.Named(absl::StrCat("Launch Stats for ", group->name)), totals.span, id);
    line.SetStat(event, {"num_launches", totals.count});
    line.SetStat(event, {"max_launch_time_us", PsToUs(totals.longest_ps)});
    line.SetStat(event, {"avg_launch_time_us", Share(PsToUs(totals.total_ps), totals.count)});
  }
  return line;
}

}  // namespace

GpuSources::GpuSources(const Capture& capture)
    : groups(capture.Cached<Groups>()),
      ops(capture.Cached<Ops>()),
      launches(capture.plane_count()) {
  const std::vector<const Plane*> gpus = capture.Planes(PlaneKind::kGpu);
  if (gpus.empty()) return;
  program_ids = ProgramIds(gpus);
  if (!program_ids.empty()) {
    modules = &capture.Cached<hlo::Modules>();
    modules->FindAll(program_ids);
  }
  if (const Plane* host = capture.FindPlane(PlaneKind::kHost)) CountLaunches(*host, gpus, *this);
  if (const Plane* tree = capture.FindPlane(kScopeRangePlane)) {
    for (const Stat& stat : tree->stats) {
      int64_t range = 0;
      if (absl::SimpleAtoi(stat.name, &range) && stat.Int()) parent_ranges[range] = *stat.Int();
    }
  }
}

std::vector<std::string> GpuSources::Notes() const {
  return modules != nullptr ? modules->Warnings(program_ids) : std::vector<std::string>();
}

void DeriveGpuLines(const GpuSources& sources, const Plane& plane, DerivedPlane& derived) {
  DerivedTypes types(plane, derived);
  DeriveStreamLines(sources, plane, types, derived);
  derived.lines.push_back(StepsLine(sources.groups, plane, types));
  derived.lines.push_back(LaunchStatsLine(sources, plane, types));
}

}  // namespace xplainer::link
