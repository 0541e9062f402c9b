#pragma once

#include <cstdint>
#include <optional>

#include <string>
#include "convert/explain/diff/limits.h"
#include "convert/explain/replay/whatif.h"
#include "convert/explain/step_choice.h"
#include "convert/session/session.h"
#include "convert/tools/registry/answer.h"
#include "convert/tools/registry/params.h"

namespace xplainer::tools {

// kText keeps `explain` to about one screen, and kWholeText does not.
enum class Prose : uint8_t { kJson, kText, kWholeText, kMarkdown };

// The memory of one device, such as "16G".
constexpr std::string_view kCapacityParam = "capacity";

// Where a session's time goes and what slows it, with the savings. `params` may state peaks and the
// capacity.
std::shared_ptr<const explain::Explanation> ExplanationOf(const session::Session& session,
                                                          const explain::StepChoice& choice = {},
                                                          const Params& params = {});

// The same as JSON or text.
Answer ExplainAnswer(const session::Session& session, Prose form = Prose::kJson,
                     const explain::StepChoice& choice = {}, const Params& params = {});

// The step that the scalings would give, with its critical path.
Answer WhatIfAnswer(const session::Session& session, std::vector<explain::Scaling> scalings,
                    Prose form = Prose::kJson);

struct DiffOptions {
  Prose form = Prose::kJson;
  // How much slower the new run may be.
  std::optional<double> limit_percent;
  explain::Limits other_limits;
};

struct DiffResult {
  Answer answer;
  // Why there is no verdict where one is needed: under a limit, or for a run without any work.
  std::optional<std::string> failure;
  // A line for each limit that is exceeded.
  std::vector<std::string> excesses;
};

// What changed from `base` to `now`.
DiffResult DiffAnswer(const session::Session& base, const session::Session& now,
                      const DiffOptions& options = {});

}  // namespace xplainer::tools
