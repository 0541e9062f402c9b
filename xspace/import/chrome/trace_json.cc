#include "xspace/import/chrome/trace_json.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rapidjson/document.h"
#include "rapidjson/error/en.h"
#include "xspace/base/error.h"
#include "xspace/base/gzip.h"
#include "xspace/base/parallel.h"
#include "xspace/base/text.h"
#include "xspace/import/chrome/event_parser.h"
#include "xspace/import/chrome/json_repair.h"

namespace xplainer::chrome {
namespace {

using Stop = ParsedEvents::Stop;

constexpr size_t kPiecesPerRound = 16;
// One event, or one value beside the events, is held in memory whole.
constexpr size_t kLargestValueBytes = 256 << 20;

const rapidjson::Value& Member(const rapidjson::Value& object, const char* key) {
  static const rapidjson::Value kAbsent;
  if (!object.IsObject()) return kAbsent;
  const auto found = object.FindMember(key);
  return found != object.MemberEnd() ? found->value : kAbsent;
}

std::optional<int64_t> IntOf(const rapidjson::Value& value) {
  if (value.IsInt64()) return value.GetInt64();
  const bool fits = value.IsDouble() && std::abs(value.GetDouble()) < 0x1p63;
  return fits ? std::optional(static_cast<int64_t>(value.GetDouble())) : std::nullopt;
}

std::string TextOf(const rapidjson::Value& value) {
  return value.IsString() ? ValidUtf8({value.GetString(), value.GetStringLength()}) : "";
}

void ReadHeaderField(std::string_view key, const rapidjson::Value& value, TraceHeader& header) {
  if (key == "baseTimeNanoseconds") header.base_time_ns = IntOf(value).value_or(0);
  if (key == "host_name") header.host_name = TextOf(value);
  if (key == "distributedInfo") {
    header.rank = IntOf(Member(value, "rank"));
    header.world_size = IntOf(Member(value, "world_size"));
  }
  if ((key != "deviceProperties" && key != "computeProperties") || !value.IsArray()) return;
  for (const rapidjson::Value& gpu : value.GetArray()) {
    header.gpus[IntOf(Member(gpu, "id")).value_or(std::ssize(header.gpus))] = {
        .name = TextOf(Member(gpu, "name")),
        .memory_bytes = IntOf(Member(gpu, "totalGlobalMem")),
        .compute_major = IntOf(Member(gpu, "computeMajor")),
        .compute_minor = IntOf(Member(gpu, "computeMinor")),
        .core_count = IntOf(Member(gpu, "numSms")),
    };
  }
}

// The first position from `from` on where an event seems to start: the last character of "}, {".
// A string or an argument can look the same, which shows when the piece before it is parsed.
size_t LikelyEventStart(std::string_view text, size_t from) {
  for (size_t at = text.find('}', from); at != std::string_view::npos; at = text.find('}', at)) {
    at += 1 + LeadingSpace(text.substr(at + 1));
    if (!text.substr(at).starts_with(',')) continue;
    at += 1 + LeadingSpace(text.substr(at + 1));
    if (text.substr(at).starts_with('{')) return at;
  }
  return text.size();
}

class TraceJsonReader {
 public:
  TraceJsonReader(const ByteSource& source, Trace& trace, size_t piece_bytes)
      : path_(source.path()), content_(source), trace_(trace), piece_bytes_(piece_bytes) {
    InternArgKeys(trace.texts);
    while (pieces_.size() < kPiecesPerRound) pieces_.emplace_back(trace.texts);
  }

  void Read() {
    Refill();
    position_ = text_.size() - JsonStart(text_).size();
    try {
      if (Accept('[')) {
        // The format lets a recorder that was killed leave a bare array open.
        ReadEvents();
      } else {
        ReadObject();
      }
      if (HasMore()) Fail("Text follows the end of the trace.");
      if (content_.is_cut_off()) trace_.losses.emplace_back(kGzipCutOff);
    } catch (const CutOff&) {
      trace_.losses.push_back(absl::StrCat("cut off at byte ", text_offset_ + text_.size(),
                                           " of the JSON; the events after it are missing"));
    }
    trace_.events.Resize(event_count_);
    if (mended_values_ > 0) {
      trace_.notes.push_back(absl::StrCat("mended ", mended_values_, " values that are not JSON"));
    }
  }

 private:
  struct CutOff : std::exception {};

  struct Piece {
    explicit Piece(TextTable& shared_texts) : texts(shared_texts) {}
    std::string_view stored;
    std::string text;  // A copy, which the parser may mend.
    TextCache texts;
    ParsedEvents parsed;

    void Parse() {
      text = stored;
      ParseEvents(text, texts, parsed);
    }
  };

  std::string_view unread() const { return std::string_view(text_).substr(position_); }

  [[noreturn]] void Fail(std::string_view cause) const {
    throw InputError(path_, absl::StrCat("invalid JSON at byte ", text_offset_ + position_, ": ",
                                         absl::StripSuffix(cause, ".")));
  }

  void ReadAhead(size_t bytes) {
    if (!ahead_.empty()) return;
    ahead_.resize(bytes);
    ahead_.resize(content_.Read(ahead_));
  }

  // Adds to the unread text at least as much again, so that retrying a long value stays linear.
  // False at the end of the file.
  bool Refill() {
    if (unread().size() > kLargestValueBytes) Fail("A single value is larger than 256 MiB.");
    text_.erase(0, position_);
    text_offset_ += std::exchange(position_, 0);
    const size_t kept = text_.size();
    do {
      ReadAhead(piece_bytes_ * (text_offset_ == 0 ? 1 : kPiecesPerRound));
      if (ahead_.empty()) break;
      text_ += ahead_;
      ahead_.clear();
    } while (text_.size() < 2 * kept);
    return text_.size() > kept;
  }

  // Passes white space.
  bool HasMore() {
    do {
      position_ += LeadingSpace(unread());
    } while (unread().empty() && Refill());
    return !unread().empty();
  }

  bool Accept(char token) {
    if (!HasMore() || text_[position_] != token) return false;
    ++position_;
    return true;
  }

  void Expect(char token, std::string_view otherwise) {
    if (Accept(token)) return;
    if (unread().empty()) throw CutOff();
    Fail(otherwise);
  }

  rapidjson::Document ReadValue() {
    constexpr unsigned kFlags = rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseIterativeFlag |
                                rapidjson::kParseNanAndInfFlag;
    constexpr size_t kLookAheadBytes = 12;
    bool is_last_try = false;
    for (int repairs = 0;;) {
      CheckNesting(unread(), path_);
      rapidjson::StringStream stream(text_.c_str() + position_);
      rapidjson::Document value;
      value.ParseStream<kFlags>(stream);
      const size_t length = value.HasParseError() ? value.GetErrorOffset() : stream.Tell();
      if (!is_last_try && unread().size() - length < kLookAheadBytes) {
        is_last_try = !Refill();
        continue;
      }
      if (value.HasParseError() && ++repairs <= kMostRepairsPerValue &&
          MendJson(std::span(text_).subspan(position_), length, value.GetParseError())) {
        ++mended_values_;
        continue;
      }
      position_ += length;
      if (!value.HasParseError()) return value;
      // The parser reports a cut escape or number at its start.
      if (unread().size() < kLookAheadBytes && !absl::StrContains(unread(), '}')) throw CutOff();
      Fail(rapidjson::GetParseError_En(value.GetParseError()));
    }
  }

  void ReadObject() {
    Expect('{', "A trace is an object or an array.");
    bool has_events = false;
    do {
      if (HasMore() && text_[position_] != '"') Fail("Missing a name in quotes.");
      const std::string key = TextOf(ReadValue());
      Expect(':', "Missing a colon after a name.");
      if (key == "traceEvents") {
        Expect('[', "traceEvents must be an array.");
        if (!ReadEvents()) throw CutOff();
        has_events = true;
      } else {
        const rapidjson::Document value = ReadValue();
        // A number may have lost digits.
        if (!HasMore()) throw CutOff();
        ReadHeaderField(key, value, trace_.header);
      }
    } while (Accept(','));
    Expect('}', "Missing a comma or '}'.");
    if (!has_events) throw InputError(path_, "not a Chrome trace: the JSON has no traceEvents");
  }

  // Whether the array was closed.
  bool ReadEvents() {
    while (true) {
      const Stop stop = ParseUnread();
      if (stop == Stop::kArrayEnd) return true;
      if (Refill()) continue;
      if (stop == Stop::kWithinEvent) throw CutOff();
      return false;
    }
  }

  size_t CutIntoPieces() {
    size_t count = 0;
    for (std::string_view rest = unread(); !rest.empty(); ++count) {
      const bool is_last = count + 1 == pieces_.size();
      pieces_[count].stored = is_last ? rest : rest.substr(0, LikelyEventStart(rest, piece_bytes_));
      rest.remove_prefix(pieces_[count].stored.size());
    }
    return count;
  }

  Stop ParseUnread() {
    const size_t count = CutIntoPieces();
    ParallelFor(count + 1, [&](size_t job) {
      job == 0 ? ReadAhead(piece_bytes_ * kPiecesPerRound) : pieces_[job - 1].Parse();
    });
    for (size_t index = 0; index < count; ++index) {
      Piece& piece = pieces_[index];
      const bool cut_was_wrong = index + 1 < count && piece.parsed.stop == Stop::kWithinEvent;
      Keep(piece.parsed);
      if (cut_was_wrong) {
        piece.stored = unread();
        piece.Parse();
        Keep(piece.parsed);
      }
      if (cut_was_wrong || piece.parsed.stop != Stop::kBetweenEvents) return piece.parsed.stop;
    }
    return Stop::kBetweenEvents;
  }

  void Keep(const ParsedEvents& parsed) {
    position_ += parsed.consumed;
    if (parsed.stop == Stop::kMalformed) Fail(parsed.error);
    if (event_count_ + parsed.events.size() >= kNoEvent) {
      throw InputError(path_, "more than 4 billion events");
    }
    mended_values_ += parsed.mended_values;
    const char* args = trace_.arg_blocks.emplace_back(parsed.packed_args).data();
    trace_.events.GrowTo(event_count_ + parsed.events.size());
    for (TraceEvent event : parsed.events) {
      event.packed_args = std::exchange(args, args + event.packed_args_bytes);
      trace_.events[event_count_++] = event;
    }
  }

  const std::string& path_;
  ContentStream content_;
  Trace& trace_;
  const size_t piece_bytes_;
  std::deque<Piece> pieces_;
  std::string text_;
  std::string ahead_;         // What follows `text_`, read while that is parsed.
  uint64_t text_offset_ = 0;  // Where `text_` lies in the content.
  size_t position_ = 0;
  size_t event_count_ = 0;
  size_t mended_values_ = 0;
};

}  // namespace

std::string_view JsonStart(std::string_view text) {
  absl::ConsumePrefix(&text, "\uFEFF");
  return text.substr(LeadingSpace(text));
}

void CheckNesting(std::string_view json, std::string_view path) {
  json = JsonStart(json);
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < json.size() && (at == 0 || depth > 0); ++at) {
    const char c = json[at];
    if (c == '"') in_string = !in_string;
    if (c == '\\') ++at;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kDeepestJsonNesting) {
      throw InputError(
          path, absl::StrCat("the JSON is nested deeper than ", kDeepestJsonNesting, " levels"));
    }
  }
}

void ReadTraceJson(const ByteSource& source, Trace& trace, size_t piece_bytes) {
  TraceJsonReader(source, trace, piece_bytes).Read();
}

}  // namespace xplainer::chrome
