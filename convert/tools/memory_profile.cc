#include "convert/analysis/memory/memory_profile.h"

#include "convert/tools/registry/registry.h"
#include "convert/tools/row_limit.h"

namespace xplainer {
namespace {

size_t OmittedSnapshots(const MemoryProfile& profile) {
  size_t omitted = 0;
  for (const auto& [name, allocator] : profile.memory_profile_per_allocator()) {
    const MemoryProfile::Peak& peak = allocator.profile_summary();
    omitted += peak.num_allocations() + peak.num_deallocations() -
               allocator.sampled_timeline_snapshots_size();
  }
  return omitted;
}

Answer Run(const Request& request) {
  const RowLimit limit(request.params);
  const auto capture = request.session.Open(0);
  const auto profile = std::make_shared<const MemoryProfile>(ProfileMemory(*capture, limit.rows()));
  Answer answer = Answer::ProtoJson(profile, ProtoDefaults::kPrint);
  answer.notes = capture->notes;
  limit.NoteOmitted(OmittedSnapshots(*profile), "snapshots from the timeline", answer);
  if (profile->memory_ids().empty()) {
    answer.notes.emplace_back(
        "the capture has no allocator events; TensorFlow and JAX report them for GPUs and TPUs at "
        "host_tracer_level 2 or more, and PyTorch with profile_memory=True");
  }
  return answer;
}

const RegisteredTool kTool({
    .name = "memory_profile",
    .description = "Each allocator's use over time, and what is live at its peak",
    .hosts = Tool::Hosts::kOne,
    .params = {RowLimit::kParam},
    .run = Run,
});

}  // namespace
}  // namespace xplainer
