#include "xspace/import/chrome/event_parser.h"

#include <algorithm>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rapidjson/error/en.h"
#include "rapidjson/reader.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "xspace/base/time_span.h"
#include "xspace/import/chrome/json_number.h"
#include "xspace/import/chrome/json_repair.h"

namespace xplainer::chrome {
namespace {

constexpr unsigned kParseFlags =
    rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNumbersAsStringsFlag;
constexpr size_t kMostCachedTexts = 1 << 14;
// A parse that fails this near the end may only have met a token that was cut in two.
constexpr size_t kLongestTokenBytes = 12;
// Past this, a time that went through a double has noise for picoseconds.
constexpr int64_t kLatestPreciseTimeNs = 1'000'000'000'000;

Phase PhaseOf(std::string_view letter) {
  switch (letter.size() == 1 ? letter[0] : '?') {
    case 'X':
      return Phase::kSlice;
    case 'i':
    case 'I':
    case 'n':
    case 'R':
      return Phase::kInstant;
    case 'C':
      return Phase::kCounter;
    case 's':
      return Phase::kFlowStart;
    case 't':
      return Phase::kFlowStep;
    case 'f':
      return Phase::kFlowEndAtNextSlice;
    case 'B':
      return Phase::kBegin;
    case 'E':
      return Phase::kEnd;
    case 'b':
    case 'S':
      return Phase::kAsyncBegin;
    case 'e':
    case 'F':
      return Phase::kAsyncEnd;
    case 'M':
      return Phase::kMetadata;
    default:
      return Phase::kUnsupported;
  }
}

// Receives the tokens of one event from RapidJSON, whose handlers replace methods by name.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
class EventHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, EventHandler> {
 public:
  EventHandler(TextCache& texts, ParsedEvents& parsed)
      : texts_(texts), parsed_(parsed), launch_flow_category_(texts.Intern("ac2g")) {}

  void Begin() {
    event_ = {};
    args_.clear();
    depth_ = 0;
    field_ = Field::kOther;
    id_.clear();
    name_.clear();
    process_.clear();
    in_args_ = binds_to_enclosing_ = id_is_local_ = false;
  }

  void Commit() {
    // Kineto's arrows from launch to kernel, a third of its events, only repeat `correlation`.
    if (event_.category == launch_flow_category_) return;
    if (event_.phase == Phase::kFlowEndAtNextSlice && binds_to_enclosing_) {
      event_.phase = Phase::kFlowEndInSlice;
    }
    // Chrome's own traces may end with an empty object.
    if (event_.phase == Phase::kUnsupported && !event_.has_start && event_.name == 0) return;
    if (!id_.empty()) ApplyId();
    event_.packed_args_bytes = args_.size();
    parsed_.packed_args += args_;
    parsed_.events.push_back(event_);
  }

  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (depth_ == kEventDepth) field_ = FieldNamed({text, size});
    if (field_ == Field::kId) id_is_local_ = std::string_view(text, size) == "local";
    if (in_args_ && depth_ == kArgsDepth) arg_key_ = texts_.Intern({text, size});
    return !in_nested_arg() || nested_.Key(text, size);
  }

  bool String(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    // A program that rewrote the trace may have quoted its numbers.
    if (in_args_ && HoldsNumbers(arg_key_) && ParseNumber<double>({text, size})) {
      return RawNumber(text, size, true);
    }
    if (in_nested_arg()) return nested_.String(text, size);
    in_args_ ? AddTextArg({text, size}) : SetField({text, size});
    return true;
  }

  bool RawNumber(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    // Or it may have turned 7 into 7.0.
    std::string_view number(text, size);
    if (!in_args_ || HoldsNumbers(arg_key_)) absl::ConsumeSuffix(&number, ".0");
    if (in_nested_arg()) return nested_.RawValue(text, number.size(), rapidjson::kNumberType);
    in_args_ ? AddNumberArg(number) : SetField(number);
    return true;
  }

  bool Bool(bool value) {
    if (in_nested_arg()) return nested_.Bool(value);
    if (in_args_) AddTextArg(value ? "true" : "false");
    return true;
  }

  bool Null() { return !in_nested_arg() || nested_.Null(); }

  bool StartObject() {
    if (depth_ == kEventDepth && field_ == Field::kArgs) in_args_ = true;
    return Open() && (!in_nested_arg() || nested_.StartObject());
  }

  bool StartArray() { return Open() && (!in_nested_arg() || nested_.StartArray()); }

  bool EndObject(rapidjson::SizeType /*members*/) {
    if (in_nested_arg()) nested_.EndObject();
    return Close();
  }

  bool EndArray(rapidjson::SizeType /*elements*/) {
    if (in_nested_arg()) nested_.EndArray();
    return Close();
  }

 private:
  enum class Field : uint8_t {
    kPhase,
    kName,
    kCategory,
    kProcess,
    kThread,
    kStart,
    kDuration,
    kId,
    kBindingPoint,
    kArgs,
    kOther,
  };
  static constexpr int kEventDepth = 1;
  static constexpr int kArgsDepth = 2;

  static Field FieldNamed(std::string_view key) {
    if (key == "ph") return Field::kPhase;
    if (key == "ts") return Field::kStart;
    if (key == "cat") return Field::kCategory;
    if (key == "pid") return Field::kProcess;
    if (key == "tid") return Field::kThread;
    if (key == "dur") return Field::kDuration;
    if (key == "name") return Field::kName;
    if (key == "args") return Field::kArgs;
    if (key == "id" || key == "id2") return Field::kId;
    return key == "bp" ? Field::kBindingPoint : Field::kOther;
  }

  bool in_nested_arg() const { return in_args_ && depth_ > kArgsDepth; }

  bool Open() {
    if (in_args_ && depth_ == kArgsDepth) {
      nested_text_.Clear();
      nested_.Reset(nested_text_);
    }
    return ++depth_ <= kDeepestJsonNesting;
  }

  bool Close() {
    --depth_;
    if (in_args_ && depth_ == kArgsDepth) {
      AddTextArg({nested_text_.GetString(), nested_text_.GetSize()});
    }
    if (depth_ == kEventDepth) in_args_ = false;
    return true;
  }

  // Recorders differ in which fields they quote, so numbers and strings are read alike.
  void SetField(std::string_view text) {
    // `id2` wraps its value in an object.
    if (depth_ != kEventDepth && field_ != Field::kId) return;
    switch (field_) {
      case Field::kPhase:
        event_.phase = PhaseOf(text);
        break;
      case Field::kName:
        name_ = text;
        event_.name = texts_.Intern(text);
        break;
      case Field::kCategory:
        event_.category = texts_.Intern(text);
        break;
      case Field::kProcess:
        process_ = text;
        event_.process = texts_.Intern(text);
        break;
      case Field::kThread:
        event_.thread = texts_.Intern(text);
        break;
      case Field::kStart:
        SetStart(text);
        break;
      case Field::kDuration:
        SetDuration(text);
        break;
      case Field::kId:
        id_ = text;
        break;
      case Field::kBindingPoint:
        binds_to_enclosing_ = text == "e";
        break;
      default:
        break;
    }
  }

  void ApplyId() {
    // An id tells counters of one name apart.
    if (event_.phase == Phase::kCounter) {
      event_.name = texts_.Intern(absl::StrCat(name_, "[", id_, "]"));
    }
    if (id_is_local_) absl::StrAppend(&id_, " in ", process_);
    event_.id = std::hash<std::string_view>()(id_);
  }

  void SetStart(std::string_view text) {
    const std::optional<ExactTime> time = ExactTime::FromMicroseconds(text);
    event_.has_start = time.has_value();
    if (!time) return;
    event_.start = time->ns;
    if (std::abs(time->ns) < kLatestPreciseTimeNs) {
      event_.start_fraction_ps = time->fraction_ps;
    } else {
      event_.start += time->fraction_ps / 500;
    }
  }

  void SetDuration(std::string_view text) {
    const std::optional<ExactTime> time = ExactTime::FromMicroseconds(text);
    const bool usable = time && time->ns >= 0 && time->ns < kLongestTimePs / 1000;
    event_.duration_ps = usable ? time->ns * 1000 + time->fraction_ps : -1;
  }

  void AddTextArg(std::string_view text) { Args::Append(args_, {arg_key_, texts_.Intern(text)}); }

  void AddNumberArg(std::string_view text) {
    if (const auto integer = ParseNumber<int64_t>(text)) {
      return Args::Append(args_, {arg_key_, *integer});
    }
    const bool is_long_integer = text.find_first_of(".eE") == std::string_view::npos;
    const std::optional<double> real = is_long_integer ? std::nullopt : ParseNumber<double>(text);
    real ? Args::Append(args_, {arg_key_, *real}) : AddTextArg(text);
  }

  TextCache& texts_;
  ParsedEvents& parsed_;
  const TextId launch_flow_category_;
  TraceEvent event_;
  std::string args_;
  // As written, since the shared table cannot be read while it grows.
  std::string id_;
  std::string name_;
  std::string process_;
  int depth_ = 0;
  Field field_ = Field::kOther;
  TextId arg_key_ = 0;
  bool in_args_ = false;
  bool id_is_local_ = false;  // To its process.
  bool binds_to_enclosing_ = false;
  rapidjson::StringBuffer nested_text_;
  rapidjson::Writer<rapidjson::StringBuffer> nested_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

// Parses the event at `parsed.consumed` and passes it, or says why not.
bool ParseEvent(std::string& text, rapidjson::Reader& reader, EventHandler& handler,
                ParsedEvents& parsed) {
  for (int repairs = 0;; ++repairs) {
    rapidjson::StringStream stream(text.c_str() + parsed.consumed);
    handler.Begin();
    const rapidjson::ParseResult result = reader.Parse<kParseFlags>(stream, handler);
    if (!result.IsError()) {
      handler.Commit();
      parsed.consumed += stream.Tell();
      parsed.mended_values += repairs;
      return true;
    }
    const size_t at = parsed.consumed + result.Offset();
    const bool near_end = text.size() - at < kLongestTokenBytes;
    if (near_end && text.find('}', at) == std::string::npos) {
      parsed.stop = ParsedEvents::Stop::kWithinEvent;
      return false;
    }
    const std::span<char> event = std::span(text).subspan(parsed.consumed);
    if (repairs < kMostRepairsPerValue && MendJson(event, result.Offset(), result.Code())) continue;
    parsed.stop = ParsedEvents::Stop::kMalformed;
    parsed.consumed = at;
    parsed.error = result.Code() == rapidjson::kParseErrorTermination
                       ? absl::StrCat("Nested deeper than ", kDeepestJsonNesting, " levels.")
                       : rapidjson::GetParseError_En(result.Code());
    return false;
  }
}

}  // namespace

size_t LeadingSpace(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; };
  return std::ranges::find_if_not(text, is_space) - text.begin();
}

TextId TextCache::Intern(std::string_view text) {
  const auto found = ids_.find(text);
  if (found != ids_.end()) return found->second;
  if (ids_.size() >= kMostCachedTexts) ids_.clear();
  return ids_.emplace(text, texts_.Intern(text)).first->second;
}

void ParseEvents(std::string& text, TextCache& texts, ParsedEvents& parsed) {
  parsed.events.clear();
  parsed.packed_args.clear();
  parsed.consumed = parsed.mended_values = 0;
  parsed.stop = ParsedEvents::Stop::kBetweenEvents;
  rapidjson::Reader reader;
  EventHandler handler(texts, parsed);
  while (true) {
    parsed.consumed += LeadingSpace(std::string_view(text).substr(parsed.consumed));
    if (parsed.consumed == text.size()) return;
    const char next = text[parsed.consumed];
    if (next == '{') {
      if (!ParseEvent(text, reader, handler, parsed)) return;
    } else if (next == ',') {
      ++parsed.consumed;
    } else if (next == ']') {
      ++parsed.consumed;
      parsed.stop = ParsedEvents::Stop::kArrayEnd;
      return;
    } else {
      parsed.stop = ParsedEvents::Stop::kMalformed;
      parsed.error = "An event must be an object.";
      return;
    }
  }
}

}  // namespace xplainer::chrome
