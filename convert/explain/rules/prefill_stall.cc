// While an engine reads a new prompt, the requests that are decoding wait for their next token.
// The prompt must be read at some time, so this loses no throughput.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "convert/explain/rules.h"
#include "convert/explain/step_kinds.h"
#include "xspace/vocabulary/step_names.h"

namespace xplainer::explain::prefill_stall {
namespace {

// A pause in the stream of tokens shows from this many usual decodes on.
constexpr double kLeastDecodes = 2;

// From one token of the running requests to their next.
struct Stall {
  TimeSpan span;
  int steps_with_prompts = 0;
  int64_t requests = 0;  // Those that wait; 0 if unknown.
  const StepWindow* longest = nullptr;
};

std::vector<Stall> FindStalls(const HostDelays& delays) {
  std::vector<Stall> stalls;
  bool are_decoding = false;
  Stall open = {TimeSpan::None()};
  int64_t admitted = 0;  // The requests whose prompts were read since the last token.
  for (const StepWindow& step : delays.steps()) {
    const bool is_mixed = step.kind() == vocabulary::kMixed;
    if (step.kind() == vocabulary::kIdle) are_decoding = false;
    open.span.Enclose(job::SpanOf(step));
    if (is_mixed || step.kind() == vocabulary::kPrefill) {
      ++open.steps_with_prompts;
      if (open.longest == nullptr || step.duration_ps() > open.longest->duration_ps()) {
        open.longest = &step;
      }
    }
    if (step.kind() == vocabulary::kPrefill) {
      AddSaturating(admitted, step.batch_size());
      continue;
    }
    // If no more requests decode than were just admitted, the earlier ones may all have finished.
    open.requests = std::max<int64_t>(step.details().decoding_requests() - admitted, 0);
    const bool some_wait =
        is_mixed ? admitted == 0 || are_decoding : are_decoding && open.requests > 0;
    if (open.longest != nullptr && some_wait) stalls.push_back(open);
    are_decoding = is_mixed || step.kind() == vocabulary::kDecode;
    open = {TimeSpan::None()};
    admitted = 0;
  }
  return stalls;
}

void FindPrefillStalls(const job::Job& job, Findings& findings) {
  StepList decodes;
  for (const StepWindow& step : job.lead().delays.steps()) {
    if (step.kind() == vocabulary::kDecode) decodes.push_back(&step);
  }
  if (decodes.empty()) return;
  const double decode_ms = StepFigures(decodes).median_ms;
  const auto ms_of = [](const Stall& stall) { return PsToMs(stall.span.duration_ps()); };
  std::vector<Stall> stalls = FindStalls(job.lead().delays);
  std::erase_if(stalls, [&](const Stall& each) { return ms_of(each) < kLeastDecodes * decode_ms; });
  if (stalls.empty()) return;

  const Stall worst = std::ranges::max(stalls, {}, ms_of);
  Finding finding = {.where = "decodes held up by prefills",
                     .host = job.lead().host->name(),
                     .look_at = worst.span,
                     .step_count = 0,
                     .step = worst.longest->name()};
  for (const Stall& stall : stalls) *finding.step_count += stall.steps_with_prompts;
  finding.summary = absl::StrCat(
      stalls.size() == 1 ? "Once" : absl::StrCat(stalls.size(), " times"),
      ", requests that were decoding had to wait while new prompts were read. At worst ",
      worst.requests > 0 ? Counted(static_cast<double>(worst.requests), "request") : "they",
      " got no token for ", FormatMs(ms_of(worst)), ", where a decode takes ", FormatMs(decode_ms),
      ". That costs latency between tokens, not throughput.");
  finding.facts.emplace_back("stalls", int64_t{std::ssize(stalls)});
  finding.facts.emplace_back("longest_stall_ms", ms_of(worst));
  finding.facts.emplace_back("decode_ms", decode_ms);
  finding.advice = worst.longest->kind() == vocabulary::kMixed
                       ? "Read prompts in smaller chunks (--max-num-batched-tokens in vLLM, "
                         "--chunked-prefill-size in SGLang), or prefill on other devices."
                       : "Read prompts in chunks that share a step with the decodes "
                         "(--enable-chunked-prefill in vLLM, --enable-mixed-chunk in SGLang), or "
                         "prefill on other devices.";
  finding.fix = {"the fix shortens the pauses between tokens, not the mean step"};
  findings.push_back(std::move(finding));
}

const RegisteredRule kRule({.kind = "prefill_stall", .find = FindPrefillStalls});

}  // namespace
}  // namespace xplainer::explain::prefill_stall
