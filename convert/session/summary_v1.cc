// Version 1 holds each step twice: as `explain` divided it, which version 2 keeps, and as XProf's
// tables did. The second supplies what the first lacks: numbers, TPU cores and uncounted steps.

#include "protos/summary_v1.pb.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "convert/session/stored_summary.h"
#include "convert/summary/join_equal.h"
#include "convert/summary/op_table.h"
#include "convert/summary/summary_parts.h"
#include "google/protobuf/unknown_field_set.h"
#include "xspace/run/ledger.h"
#include "xspace/run/work.h"

namespace xplainer::session {
namespace {

constexpr int kStepTableField = 8;

// Charges times as far as the step has room, and what is left as other time.
class StoredParts {
 public:
  explicit StoredParts(int64_t step_ps) {
    times_.part_ps[PART_OTHER] = std::max<int64_t>(step_ps, 0);
  }

  void Charge(StepPart part, int64_t time_ps, std::optional<PartDetail> detail = std::nullopt) {
    time_ps = std::clamp<int64_t>(time_ps, 0, times_.part_ps[PART_OTHER]);
    times_.part_ps[PART_OTHER] -= time_ps;
    times_.part_ps[part] += time_ps;
    if (detail) times_.detail_ps[*detail] += time_ps;
  }

  const run::PartTimes& times() const { return times_; }

 private:
  run::PartTimes times_;
};

run::PartTimes TimesOf(const v1::CoreStep& core, int64_t step_ps) {
  StoredParts parts(step_ps);
  const std::map<std::string, int64_t> in_order(core.category_ps().begin(),
                                                core.category_ps().end());
  for (const auto& [category, time_ps] : in_order) {
    const vocabulary::WorkRole role = vocabulary::RoleOfTpuOp(category, "", "");
    parts.Charge(run::PartOf(role), time_ps, run::DetailOf(role));
  }
  return parts.times();
}

run::PartTimes TimesOf(const v1::Step& step, const Hardware& hardware) {
  if (!step.cores().empty()) return TimesOf(step.cores(0), step.duration_ps());
  const v1::StepParts& stored = step.parts();
  StoredParts parts(step.duration_ps());
  parts.Charge(PART_COMPUTE, stored.device_compute_ps());
  parts.Charge(PART_COMPUTE, stored.device_to_device_ps(), COMPUTE_COPYING);
  parts.Charge(PART_COMMUNICATION, stored.collectives_ps());
  parts.Charge(PART_COPY, stored.host_to_device_ps());
  parts.Charge(PART_COPY, stored.device_to_host_ps(), COPY_FROM_DEVICE);
  parts.Charge(PART_INPUT, stored.input_wait_ps());
  parts.Charge(PART_COMPILE, stored.compile_ps());
  parts.Charge(PART_LAUNCH, stored.launch_ps());
  parts.Charge(hardware.type() == Hardware::CPU_ONLY ? PART_COMPUTE : PART_HOST,
               stored.host_compute_ps());
  return parts.times();
}

// Returns whether its costs parse.
bool Complete(const v1::Step& stored, StepWindow& step, Host& host) {
  step.set_number(stored.number());
  for (const v1::CoreStep& stored_core : stored.cores()) {
    CoreParts& core = *step.add_cores();
    core.set_core_id(stored_core.core_id());
    core.set_is_sparse_core(stored_core.is_sparse_core());
    if (stored_core.has_device_ordinal()) core.set_device_ordinal(stored_core.device_ordinal());
    TimesOf(stored_core, step.duration_ps()).WriteTo(core);
  }
  if (stored.work().empty() && stored.feed_work().empty()) return true;
  StepCosts& costs = (*host.mutable_step_costs())[stored.number()];
  for (const v1::CoreStep& core : stored.cores()) {
    for (const auto& [category, time_ps] : core.category_ps()) {
      if (summary::IsFeed(category))
        costs.set_feed_ps(summary::SaturatedSum(costs.feed_ps(), time_ps));
    }
  }
  return costs.mutable_work()->ParseFromString(stored.work()) &&
         costs.mutable_feed_work()->ParseFromString(stored.feed_work());
}

bool MigrateHost(const v1::StepTable& table, Host& host) {
  HostDelays& delays = *host.mutable_delays();
  const StepSource sources[] = {MARKED, RUNTIME_CALLS, REPEATS};
  if (!v1::StepTable::Source_IsValid(table.source())) return false;
  delays.set_step_source(table.steps().empty() ? WHOLE_CAPTURE : sources[table.source()]);

  // The counted steps are in order of end, and are named as these are, or by their numbers.
  std::vector<const v1::Step*> stored(table.steps().pointer_begin(), table.steps().pointer_end());
  const auto end_ps = [](const v1::Step* step) {
    return __int128{step->start_ps()} + step->duration_ps();
  };
  std::ranges::stable_sort(stored, {}, end_ps);
  const bool none_whole = std::ranges::all_of(stored, &v1::Step::truncated);
  auto counted = delays.mutable_steps()->begin();
  for (const v1::Step* old : stored) {
    const std::string name = old->name().empty() ? absl::StrCat(old->number()) : old->name();
    const bool counts = (none_whole || !old->truncated()) &&
                        counted != delays.mutable_steps()->end() && counted->name() == name;
    StepWindow& step = counts ? *counted++ : *delays.add_uncounted_steps();
    if (!counts) {
      step.set_name(name);
      step.set_start_ps(old->start_ps());
      step.set_duration_ps(old->duration_ps());
      step.set_set_aside(CUT_OFF);
      TimesOf(*old, host.hardware()).WriteTo(step);
    } else if (step.part_ps_size() > PART_COPY) {
      // Of the copies, as much left the device as the older table says.
      step.mutable_detail_ps()->Resize(PartDetail_ARRAYSIZE, 0);
      step.set_detail_ps(COPY_FROM_DEVICE,
                         std::max<int64_t>(0, std::min(old->parts().device_to_host_ps(),
                                                       step.part_ps(PART_COPY))));
    }
    if (!Complete(*old, step, host)) return false;
  }
  return true;
}

}  // namespace

bool MigrateFromVersion1(Summary& summary) {
  for (Host& host : *summary.mutable_hosts()) {
    v1::StepTable table;
    const google::protobuf::UnknownFieldSet& unknown =
        Host::GetReflection()->GetUnknownFields(host);
    for (int i = 0; i < unknown.field_count(); ++i) {
      const google::protobuf::UnknownField& field = unknown.field(i);
      if (field.number() != kStepTableField) continue;
      if (field.type() != field.TYPE_LENGTH_DELIMITED ||
          !table.MergeFromString(field.length_delimited()))
        return false;
    }
    if (!MigrateHost(table, host)) return false;
    host.DiscardUnknownFields();
  }
  summary.set_version(summary::kSummaryVersion);
  return true;
}

}  // namespace xplainer::session
