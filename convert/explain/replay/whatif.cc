#include "convert/explain/replay/whatif.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "xspace/base/error.h"
#include "xspace/vocabulary/work_kinds.h"

namespace xplainer::explain {
namespace {

using Subject = Scaling::Subject;

// In the order of Subject.
constexpr std::string_view kSubjectPrefixes[] = {
    "part:", "kind:", "scope:", "op:", "kernel:", "finding:"};
constexpr double kLargestFactor = 1e6;

Error WrongScaling(const Scaling& scaling, std::string_view cause) {
  return UsageError(absl::StrCat("cannot scale ", scaling.what, ": ", cause));
}

StepPart PartNamed(const Scaling& scaling) {
  std::vector<std::string> names;
  for (int part = 0; part < StepPart_ARRAYSIZE; ++part) {
    names.emplace_back(job::NameOf(static_cast<StepPart>(part)).key);
    if (names.back() == scaling.name) return static_cast<StepPart>(part);
  }
  throw WrongScaling(scaling, absl::StrCat("the parts are ", Listed(names)));
}

KindOfWork KindOfWorkNamed(const Scaling& scaling) {
  if (const std::optional<KindOfWork> kind = vocabulary::KindNamed(scaling.name)) return *kind;
  std::vector<std::string> names;
  names.reserve(KindOfWork_ARRAYSIZE);
  for (int kind = 0; kind < KindOfWork_ARRAYSIZE; ++kind) {
    names.emplace_back(vocabulary::KindName(static_cast<KindOfWork>(kind)));
  }
  throw WrongScaling(scaling, absl::StrCat("the kinds are ", Listed(names)));
}

// So that "layer_1" does not find "layer_10", nor "add" "addmm".
bool HasAsWords(std::string_view name, std::string_view text) {
  const auto is_in_word = [&](size_t i) {
    return i < name.size() && (absl::ascii_isalnum(name[i]) || name[i] == '_');
  };
  const auto is_edge = [&](size_t i) { return i == 0 || !is_in_word(i - 1) || !is_in_word(i); };
  for (size_t i = name.find(text); i != std::string_view::npos; i = name.find(text, i + 1)) {
    if (is_edge(i) && is_edge(i + text.size())) return true;
  }
  return false;
}

// The label's first name of that sort that has the text, or else nothing.
std::string_view NameWith(const Label& label, const Scaling& scaling, bool as_words) {
  const WorkTotal& work = label.work();
  std::array<std::string_view, 2> names = {
      work.scope(), label.device().empty() ? label.where() : std::string_view()};
  if (scaling.subject == Subject::kOp) names = {work.op(), work.name()};
  if (scaling.subject == Subject::kKernel) names = {work.kernel(), work.name()};
  for (const std::string_view name : names) {
    if (as_words ? HasAsWords(name, scaling.name) : absl::StrContains(name, scaling.name))
      return name;
  }
  return {};
}

Edit ChangeByName(const Replay& replay, Scaling& scaling) {
  constexpr size_t kMostNames = 3;
  for (const bool as_words : {true, false}) {
    std::set<std::string_view> found;
    for (const Label* label : replay.labels().subspan(1))
      found.insert(NameWith(*label, scaling, as_words));
    found.erase("");
    if (found.empty()) continue;
    std::vector<std::string> names(
        found.begin(),
        std::next(found.begin(), static_cast<ptrdiff_t>(std::min(found.size(), kMostNames))));
    if (found.size() > kMostNames)
      names.push_back(absl::StrCat(found.size() - kMostNames, " more"));
    scaling.meaning = Listed(names);
    return Edit::Scale(scaling.factor, [scaling, as_words](const Label& label) {
      return !NameWith(label, scaling, as_words).empty();
    });
  }
  throw WrongScaling(scaling, "no scope, op or kernel of the sampled steps has that name");
}

std::vector<Edit> ChangesOfFinding(const Findings& findings, const Replay& replay,
                                   Scaling& scaling) {
  size_t number = 0;
  if (!absl::SimpleAtoi(scaling.name, &number) || number == 0 || number > findings.size()) {
    throw WrongScaling(
        scaling, absl::StrCat("findings count from 1, and their number is ", findings.size()));
  }
  const Finding& finding = findings[number - 1];
  std::vector<Edit> changes = finding.fix.changes;
  if (changes.empty()) throw WrongScaling(scaling, finding.fix.assumption);
  if (std::ranges::none_of(changes, [&](const Edit& change) { return replay.Affects(change); })) {
    throw WrongScaling(scaling, "the sampled steps do not show it");
  }
  for (Edit& change : changes) change.remainder = scaling.factor;
  scaling.meaning = absl::StrCat(finding.kind, ", which is gone if ", finding.fix.assumption);
  return changes;
}

std::vector<Edit> ChangesOf(const Findings& findings, const Replay& replay, Scaling& scaling) {
  if (scaling.subject == Subject::kFinding) return ChangesOfFinding(findings, replay, scaling);
  Edit change;
  if (scaling.subject == Subject::kKind) {
    change = Edit::Scale(scaling.factor, [kind = KindOfWorkNamed(scaling)](const Label& label) {
      return label.has_work() && label.work().kind() == kind;
    });
  } else if (scaling.subject != Subject::kPart) {
    change = ChangeByName(replay, scaling);
  } else if (PartNamed(scaling) != PART_WAITING_FOR_PEERS) {
    change = Edit::ScalePart(PartNamed(scaling), scaling.factor);
  } else {
    // A wait is a result, so only its cause can be changed.
    change = Edit::EvenShares();
    change.remainder = scaling.factor;
    scaling.meaning = "the differences between the participants' shares of the work";
  }
  if (!replay.Affects(change)) {
    scaling.meaning = "the sampled steps have none";
  } else if (scaling.subject != Subject::kPart) {
    absl::StrAppend(&scaling.meaning, scaling.meaning.empty() ? "" : "; ",
                    FormatMs(replay.ScaledMs(change)), " a step");
  }
  return {change};
}

}  // namespace

Scaling Scaling::Parse(std::string_view text) {
  const size_t equals = text.rfind('=');
  Scaling scaling = {.what = std::string(text.substr(0, equals))};
  const auto* prefix = std::ranges::find_if(kSubjectPrefixes, [&](std::string_view each) {
    return scaling.what.starts_with(each) && scaling.what.size() > each.size();
  });
  if (prefix == std::end(kSubjectPrefixes) || equals == std::string_view::npos) {
    throw WrongScaling(scaling,
                       "write WHAT=FACTOR, where WHAT is part:NAME, kind:NAME, scope:TEXT, "
                       "op:TEXT, kernel:TEXT or finding:N");
  }
  scaling.subject = static_cast<Subject>(prefix - std::begin(kSubjectPrefixes));
  scaling.name = scaling.what.substr(prefix->size());
  const bool is_number = absl::SimpleAtod(text.substr(equals + 1), &scaling.factor);
  const bool is_in_range = scaling.factor >= 0 && scaling.factor <= kLargestFactor;
  if (!is_number || !is_in_range) {
    throw WrongScaling(scaling, "its factor must be a number from 0 to a million");
  }
  if (scaling.subject == Subject::kPart) PartNamed(scaling);
  if (scaling.subject == Subject::kKind) KindOfWorkNamed(scaling);
  return scaling;
}

// A kernel's name may have commas too, so only one after a factor parts two scalings.
std::vector<Scaling> Scaling::ParseList(std::string_view list) {
  std::vector<Scaling> scalings;
  while (!list.empty()) {
    const size_t comma = std::min(list.find(',', list.find('=')), list.size());
    scalings.push_back(Parse(list.substr(0, comma)));
    list.remove_prefix(std::min(comma + 1, list.size()));
  }
  return scalings;
}

WhatIf::WhatIf(std::shared_ptr<const Summary> summary,
               const std::shared_ptr<const Summary>& all_hosts, std::vector<Scaling> asked)
    : explanation(std::move(summary), all_hosts),
      replay(explanation.job),
      scalings(std::move(asked)),
      notes(explanation.notes) {
  const job::Job& job = explanation.job;
  if (!replay.obstacle().empty()) {
    throw InputError(job.lead().host->name(),
                     absl::StrCat("nothing can be predicted, since ", replay.obstacle()));
  }
  std::vector<Edit> changes;
  for (Scaling& scaling : scalings) {
    for (Edit& change : ChangesOf(explanation.findings, replay, scaling))
      changes.push_back(std::move(change));
  }
  prediction = replay.Predict(changes);
  const auto is_partial = [](const job::Meeting& meeting) {
    return meeting.counts && meeting.count < 2;
  };
  std::set<int> meeting_hosts;
  for (const job::Participant& participant : job.meetings().participants())
    meeting_hosts.insert(participant.host);
  if (std::cmp_less(replay.host_count(), meeting_hosts.size())) {
    notes.push_back(
        absl::StrCat("The replay has ", replay.host_count(), " of the ", meeting_hosts.size(),
                     " hosts. Any wait for the others counts as a collective's own time."));
  } else if (std::ranges::any_of(job.meetings().all(), is_partial)) {
    notes.emplace_back(
        "Some collectives' peers were not recorded. Any wait for them counts as the collective's "
        "own time.");
  }
}

}  // namespace xplainer::explain
