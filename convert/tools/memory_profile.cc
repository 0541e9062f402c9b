#include "convert/views/memory/memory_profile.h"

#include "absl/strings/str_cat.h"
#include "convert/render/memory_forms.h"
#include "convert/tools/common/row_limit.h"
#include "convert/tools/memory_layouts.h"
#include "convert/tools/registry/registry.h"
#include "xspace/import/stored_results.h"
#include "xspace/run/allocator_events.h"

namespace xplainer::tools::memory_profile {
namespace {

constexpr size_t kXprofSnapshots = 1000;

size_t OmittedSnapshots(const Capture& capture, size_t most_snapshots) {
  size_t omitted = 0;
  for (const auto& [name, history] : capture.Cached<run::AllocatorEvents>().by_allocator()) {
    omitted += history.size() - std::min(history.size(), most_snapshots);
  }
  return omitted;
}

void AddNotes(const Capture& capture, const MemoryProfile& profile, Answer& answer) {
  answer.notes.insert(answer.notes.begin(), capture.notes.begin(), capture.notes.end());
  if (profile.memory_ids().empty()) {
    answer.notes.emplace_back(
        "the capture has no allocator events; TensorFlow and JAX report them for GPUs and TPUs at "
        "host_tracer_level 2 or more, and PyTorch with profile_memory=True");
  }
}

// `thin_above=N` sets XProf's limit, but only for a capture of more than N snapshots.
RowLimit LimitFor(const Capture& capture, const Params& params) {
  Params::Map values = params.values();
  if (const std::optional<int64_t> most = params.Int("thin_above")) {
    int64_t snapshots = 0;
    for (const auto& [name, history] : capture.Cached<run::AllocatorEvents>().by_allocator()) {
      snapshots += std::ssize(history);
    }
    if (snapshots > *most) values.emplace(RowLimit::kParam, absl::StrCat(kXprofSnapshots));
  }
  return RowLimit(Params(std::move(values)));
}

Answer Run(const Request& request) {
  const auto capture = request.session.Open(0);
  const RowLimit limit = LimitFor(*capture, request.params);
  const auto profile = std::make_shared<const MemoryProfile>(views::ProfileMemory(*capture));
  const size_t most_snapshots = limit.rows();
  Answer answer = Answer::Json([=](emit::JsonWriter& json) {
    render::WriteMemoryProfile(*profile, capture->Cached<run::AllocatorEvents>(), most_snapshots,
                               json);
  });
  answer.write_proto = [=](Sink& sink) {
    sink.Write(views::WithTimelines(*profile, *capture, most_snapshots).SerializeAsString());
  };
  AddNotes(*capture, *profile, answer);
  limit.NoteOmitted(OmittedSnapshots(*capture, most_snapshots), "snapshots from the timeline",
                    answer);
  return answer;
}

Answer RunAsIn2021(const Request& request) {
  const auto capture = request.session.Open(0);
  const MemoryProfile profile =
      views::WithTimelines(views::ProfileMemory(*capture), *capture, SIZE_MAX);
  Answer answer = MemoryLayoutOf2021(profile, kXprofSnapshots);
  AddNotes(*capture, profile, answer);
  return answer;
}

const RegisteredTool kTool({
    .name = "memory_profile",
    .description = "Each allocator's use over time, and what is live at its peak",
    .hosts = Tool::Hosts::kOne,
    .params = {RowLimit::kParam, "thin_above"},
    .applies = run::HasAllocatorEvents,
    .run = Run,
    .stored = {imports::kStoredMemoryProfile, StoredMemoryLayout},
    // A browser cannot chart much more, and the reply's notes say what was left out.
    .served = {.default_params = {{"thin_above", "20000"}}},
});

const RegisteredTool kToolOf2021({
    .name = "memory_profile^",
    .hosts = Tool::Hosts::kOne,
    .offered = Tool::Offered::kNowhere,
    .run = RunAsIn2021,
    .stored = {imports::kStoredMemoryProfile, StoredMemoryLayoutOf2021},
});

}  // namespace
}  // namespace xplainer::tools::memory_profile
