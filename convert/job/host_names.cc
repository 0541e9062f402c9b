#include "convert/job/host_names.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace xplainer::job {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kIsLeftOut = " is left out: ";

// Takes a number or one other character off a text that is not empty. Tokens compare in order.
std::tuple<char, size_t, std::string_view> TakeToken(std::string_view& text) {
  const char first = text[0];
  const size_t length = std::min(text.find_first_not_of(kDigits), text.size());
  std::string_view digits = text.substr(0, length);
  text.remove_prefix(std::max<size_t>(length, 1));
  while (absl::ConsumePrefix(&digits, "0")) continue;
  return {length > 0 ? '0' : first, digits.size(), digits};
}

// PyTorch names a recording WORKER.TIME, in milliseconds or nanoseconds since 1970.
std::string WithoutTimestamp(std::string_view name) {
  constexpr size_t kFewestDigits = 13;
  for (size_t dot = name.find('.', 1); dot != std::string_view::npos;
       dot = name.find('.', dot + 1)) {
    const size_t end = std::min(name.find_first_not_of(kDigits, dot + 1), name.size());
    if (end - dot > kFewestDigits) return absl::StrCat(name.substr(0, dot), name.substr(end));
  }
  return std::string(name);
}

std::optional<int64_t> LastNumberOf(std::string_view name) {
  int64_t number = 0;
  const bool has_one = absl::SimpleAtoi(name.substr(name.find_last_not_of(kDigits) + 1), &number);
  return has_one ? std::optional(number) : std::nullopt;
}

// The N of "rankN", "rank_N", "rank-N" or "rank N" anywhere in the text.
std::optional<int64_t> RankInName(std::string_view name) {
  const size_t word = absl::AsciiStrToLower(name).rfind("rank");
  if (word == std::string::npos) return std::nullopt;
  name.remove_prefix(word + std::string_view("rank").size());
  if (name.find_first_of(" _-") == 0) name.remove_prefix(1);
  return LastNumberOf(name.substr(0, name.find_first_not_of(kDigits)));
}

std::optional<int64_t> TypedNumber(std::string_view typed) {
  if (absl::ConsumePrefix(&typed, "rank") && typed.find_first_of(" _-") == 0) {
    typed.remove_prefix(1);
  }
  return typed.find_first_not_of(kDigits) == std::string_view::npos ? LastNumberOf(typed)
                                                                    : std::nullopt;
}

}  // namespace

bool InNumericOrder(std::string_view a, std::string_view b) {
  std::string_view rest_of_a = a;
  std::string_view rest_of_b = b;
  while (!rest_of_a.empty() && !rest_of_b.empty()) {
    const auto order = TakeToken(rest_of_a) <=> TakeToken(rest_of_b);
    if (order != 0) return order < 0;
  }
  return rest_of_a.empty() && rest_of_b.empty() ? a < b : rest_of_a.empty();
}

NamedHost NameAndRank(const Host& host) {
  const Membership& membership = host.delays().membership();
  return {host.name(), membership.has_rank() ? std::optional(membership.rank()) : std::nullopt};
}

std::vector<std::string> ShortHostNames(std::span<const NamedHost> hosts) {
  std::vector<std::string> names;
  absl::flat_hash_map<std::string, int> counts;
  for (const NamedHost& host : hosts) ++counts[names.emplace_back(WithoutTimestamp(host.name))];
  for (size_t i = 0; i < hosts.size(); ++i) {
    if (counts[names[i]] > 1) names[i] = hosts[i].name;
  }
  return names;
}

std::string HostLabel(std::string_view short_name, std::optional<int64_t> rank) {
  const bool tells_rank = LastNumberOf(short_name) == rank || RankInName(short_name) == rank;
  return !rank || tells_rank ? std::string(short_name)
                             : absl::StrCat(short_name, " (rank ", *rank, ")");
}

std::string LeftOutLoss(std::string_view host, std::string_view cause) {
  return absl::StrCat("host ", host, kIsLeftOut, cause);
}

bool IsLeftOutLoss(std::string_view loss) {
  return loss.starts_with("host ") && absl::StrContains(loss, kIsLeftOut);
}

std::vector<size_t> HostsCalled(std::string_view typed, std::span<const NamedHost> hosts) {
  const std::vector<std::string> short_names = ShortHostNames(hosts);
  const std::optional<int64_t> number = TypedNumber(typed);
  std::vector<size_t> found;
  const auto unless_found = [&](absl::FunctionRef<bool(size_t)> matches) {
    if (!found.empty()) return;
    for (size_t i = 0; i < hosts.size(); ++i) {
      if (matches(i)) found.push_back(i);
    }
  };
  unless_found([&](size_t i) { return hosts[i].name == typed; });
  unless_found([&](size_t i) { return short_names[i] == typed; });
  if (number) {
    unless_found([&](size_t i) { return hosts[i].rank == number; });
    unless_found([&](size_t i) { return !hosts[i].rank && RankInName(short_names[i]) == number; });
    unless_found(
        [&](size_t i) { return !hosts[i].rank && LastNumberOf(short_names[i]) == number; });
  }
  // "rank1" is not the start of "rank10".
  unless_found([&](size_t i) {
    const std::string_view name = hosts[i].name;
    if (typed.empty() || !name.starts_with(typed)) return false;
    return !absl::ascii_isdigit(typed.back()) || !absl::ascii_isdigit(name[typed.size()]);
  });
  return found;
}

}  // namespace xplainer::job
