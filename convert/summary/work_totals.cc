#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "convert/summary/matrix_precision.h"
#include "convert/summary/sections.h"
#include "xspace/hlo/cost.h"
#include "xspace/hlo/modules.h"
#include "xspace/link/ops.h"
#include "xspace/model/op_name.h"
#include "xspace/model/stat_reader.h"
#include "xspace/run/gpu_work.h"
#include "xspace/vocabulary/op_names.h"

namespace xplainer::summary {
namespace {

struct Tally {
  int64_t time_ps = 0;
  int64_t count = 0;
  double stated_flops = 0;
  TimeSpan longest;
  Row last_row = kNoRow;
};

std::vector<Tally> TallyRuns(const Capture& capture, const run::DeviceWork& device,
                             const link::OpColumn& ops, const run::Pieces& steps) {
  std::vector<Tally> tallies(device.types.size());
  const bool states_flops =
      device.plane->states_facts || (device.plane->declared_keys & MaskOf(StatKey::kFlops)) != 0;
  const std::vector<run::GpuWork::Device>& gpus = capture.Cached<run::GpuWork>().devices();
  const auto gpu = std::ranges::find(gpus, device.plane, &run::GpuWork::Device::plane);
  auto step = steps.begin();
  for (const run::WorkRun& run : device.runs) {
    while (step != steps.end() && step->span.end_ps <= run.span.start_ps) ++step;
    if (step == steps.end()) break;
    if (run.span.start_ps < step->span.start_ps) continue;
    Tally& tally = tallies[run.type];
    // An op that compiles in between has several runs.
    const bool starts = std::exchange(tally.last_row, run.row) != run.row;
    if (starts) ++tally.count;
    AddSaturating(tally.time_ps,
                  gpu != gpus.end() ? gpu->self_ps(run.row) : run.span.duration_ps());
    if (run.span.duration_ps() > tally.longest.duration_ps()) tally.longest = run.span;
    if (!states_flops || !starts) continue;
    tally.stated_flops += static_cast<double>(ops.Flops(run.row).value_or(0));
  }
  return tallies;
}

void Name(const run::WorkType& type, const Plane& plane, const link::OpColumn& ops,
          StatReader& reader, WorkTotal& total) {
  const hlo::Instruction* named = run::NamingInstruction(type.instruction);
  const bool has_path = named != nullptr && !named->op_name.empty();
  const vocabulary::ScopedOp scoped =
      vocabulary::ScopedOp::Of(has_path ? named->Provenance() : type.provenance);
  total.set_name(type.name == type.kernel ? vocabulary::ShortKernelName(type.name)
                                          : std::string(type.name));
  total.set_scope(scoped.scope);
  total.set_op(scoped.op.empty() ? std::string(vocabulary::WithoutNumber(total.name()))
                                 : scoped.op);
  // XLA names a collective that it inserts after the op that needs the data.
  const bool is_inserted =
      type.part() == PART_COMMUNICATION && vocabulary::IsCollectiveInstruction(type.Opcode());
  if (is_inserted) total.set_op(std::string(type.Opcode()));
  total.set_part(type.part());
  if (named != nullptr) {
    const hlo::Source source = named->FindSource();
    if (!source.file.empty()) total.set_source(absl::StrCat(source.file, ":", source.line));
  } else if (plane.states_facts) {
    total.set_source(std::string(ops.Source(type.first_row)));
  } else if (OpName::Parse(type.provenance).kind == OpName::Kind::kPyTorch) {
    total.set_source(std::string(FindStat(reader.Read(type.first_row), "source").Text()));
  } else if (plane.is_tpu()) {
    total.set_source(std::string(FindStat(plane.TypeOf(type.first_row).stats, "source").Text()));
  }
}

void SetCosts(const run::WorkType& type, const Plane& plane, int64_t executions, WorkTotal& total) {
  double flops = NAN;
  double bytes = NAN;
  if (plane.is_tpu()) {
    const std::vector<Stat>& stats = plane.TypeOf(type.first_row).stats;
    flops = FindStat(stats, "flops").Double().value_or(NAN);
    bytes = FindStat(stats, "bytes_accessed").Double().value_or(NAN);
    // The compiler knows nothing of a custom kernel's work.
    if (flops <= 0 && absl::StrContains(plane.NameOf(type.first_row), "custom-call")) return;
  } else if (type.instruction != nullptr && !plane.is_host()) {
    const hlo::Cost& cost =
        type.instruction->parent->module->Cached<hlo::Costs>().Of(*type.instruction);
    flops = cost.flops;
    bytes = cost.bytes;
  }
  if (std::isfinite(flops)) total.set_flops(flops * static_cast<double>(executions));
  if (std::isfinite(bytes)) total.set_bytes(bytes * static_cast<double>(executions));
}

}  // namespace

void AddWorkTotals(const Capture& capture, const run::DeviceWork& device, const run::Pieces& steps,
                   HostDelays& delays) {
  const Plane& plane = *device.plane;
  const link::OpColumn ops = capture.Cached<link::Ops>().Of(plane);
  const std::vector<Tally> tallies = TallyRuns(capture, device, ops, steps);
  // An instruction may launch several kernels, and a kernel may have several launch shapes.
  absl::flat_hash_map<std::tuple<uint64_t, std::string_view, std::string_view>, size_t> numbers;
  std::vector<std::vector<uint32_t>> types_of_op;
  for (uint32_t i = 0; i < tallies.size(); ++i) {
    if (tallies[i].count == 0) continue;
    const run::WorkType& type = device.types[i];
    const auto [entry, added] =
        numbers.try_emplace({type.program_id, type.name, type.provenance}, numbers.size());
    if (added) types_of_op.emplace_back();
    types_of_op[entry->second].push_back(i);
  }
  StatReader reader(plane);
  for (const std::vector<uint32_t>& types : types_of_op) {
    const uint32_t main =
        std::ranges::max(types, {}, [&](uint32_t i) { return tallies[i].time_ps; });
    run::WorkType type = device.types[main];
    if (plane.is_tpu()) {
      const hlo::Module* module = capture.Cached<hlo::Modules>().Find(type.program_id);
      type.instruction = module != nullptr ? module->Find(type.name) : nullptr;
    }
    Tally sum = {.longest = tallies[main].longest};
    int64_t executions = tallies[main].count;
    for (const uint32_t i : types) {
      AddSaturating(sum.time_ps, tallies[i].time_ps);
      sum.count += tallies[i].count;
      sum.stated_flops += tallies[i].stated_flops;
      executions = std::min(executions, tallies[i].count);
    }
    WorkTotal& total = *delays.add_work();
    Name(type, plane, ops, reader, total);
    // XLA names its own kernels after their instruction, numbers included.
    const std::string kernel = vocabulary::ShortKernelName(type.kernel);
    const bool is_numbered = type.kernel != type.name || kernel.starts_with("triton_");
    total.set_kernel(std::string(is_numbered ? vocabulary::WithoutNumber(kernel) : kernel));
    total.set_time_ps(sum.time_ps);
    total.set_occurrences(sum.count);
    total.set_longest_start_ps(sum.longest.start_ps);
    total.set_longest_ps(sum.longest.duration_ps());
    SetCosts(type, plane, executions, total);
    if (sum.stated_flops > 0) total.set_flops(sum.stated_flops);
    if (!plane.is_host()) total.set_matrix_precision(MatrixPrecision(type, plane, ops));
  }
}

}  // namespace xplainer::summary
