#include "xspace/import/chrome/event_parser.h"

#define SIMDJSON_EXCEPTIONS 0
#define SIMDJSON_DEVELOPMENT_CHECKS 0
#include <simdjson.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"
#include "xspace/base/late_library.h"
#include "xspace/base/time_span.h"
#include "xspace/import/chrome/json_number.h"
#include "xspace/import/chrome/json_strings.h"
#include "xspace/import/chrome/json_tokens.h"
#include "xspace/import/chrome/recent_texts.h"

// simdjson is packaged as a shared library only. As it is used here, its header needs just this one
// function of it, which picks the code for the processor. So the library is loaded here, not
// linked.
simdjson::internal::atomic_ptr<const simdjson::implementation>&
simdjson::get_active_implementation() {
  static_assert(SIMDJSON_VERSION_MAJOR == 4 && SIMDJSON_VERSION_MINOR == 6,
                "check the file's name");
  static auto* const in_library =
      xplainer::LateLibrary("libsimdjson.so.33")
          .Find<decltype(get_active_implementation)>("_ZN8simdjson25get_active_implementationEv");
  return in_library();
}

namespace xplainer::chrome {
namespace {

namespace json = simdjson::ondemand;

// Past this, a time that went through a double has noise for picoseconds.
constexpr int64_t kLatestPreciseTimeNs = 1'000'000'000'000;
// The levels of an event's fields and of its arguments.
constexpr int kFieldDepth = 1;
constexpr int kArgDepth = 2;

struct NotStrictJson : std::exception {};

void Require(bool condition) {
  if (!condition) [[unlikely]] {
    throw NotStrictJson();
  }
}

template <typename Value>
[[gnu::always_inline]] inline Value Get(simdjson::simdjson_result<Value>&& result) {
  Require(result.error() == simdjson::SUCCESS);
  return std::move(result).value_unsafe();
}

// The first token of a value, as written. simdjson's own numbers would lose a time's last digits.
struct Token {
  enum class Kind : uint8_t { kString, kNumber, kLiteral, kObject, kArray };

  Kind kind;
  std::string_view text;  // A string's is escaped, and has no quotes.
  std::optional<PlainDecimal> plain = std::nullopt;

  // Checks all but a string's escapes. An object or an array remains to be read.
  [[gnu::always_inline]] static Token Of(json::value& value) {
    const std::string_view text = WithoutTrailingSpace(value.raw_json_token());
    Require(!text.empty());
    if (text[0] == '"') {
      Get(value.get_raw_json_string());
      return {Kind::kString, {text.data() + 1, text.size() - 2}};
    }
    if (const auto plain = PlainDecimal::Of(text)) return {Kind::kNumber, text, plain};
    if (text[0] == '{') return {Kind::kObject, text};
    if (text[0] == '[') return {Kind::kArray, text};
    if (IsJsonNumber(text)) return {Kind::kNumber, text};
    Require(IsJsonLiteral(text));
    return {Kind::kLiteral, text};
  }

  bool is_nested() const { return kind == Kind::kObject || kind == Kind::kArray; }
};

// A program that rewrote the trace may have turned 7 into 7.0.
std::string_view WithoutZeroFraction(std::string_view number) {
  return absl::StripSuffix(number, ".0");
}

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

// A key of up to four bytes as one number, which is quicker to compare; otherwise 0.
constexpr uint32_t CodeOf(std::string_view key) {
  if (key.size() > sizeof(uint32_t)) return 0;
  uint32_t code = 0;
  for (const char c : key) code = code << 8 | static_cast<uint8_t>(c);
  return code;
}

[[gnu::always_inline]] inline Field FieldNamed(std::string_view key) {
  switch (CodeOf(key)) {
    case CodeOf("ph"):
      return Field::kPhase;
    case CodeOf("name"):
      return Field::kName;
    case CodeOf("cat"):
      return Field::kCategory;
    case CodeOf("pid"):
      return Field::kProcess;
    case CodeOf("tid"):
      return Field::kThread;
    case CodeOf("ts"):
      return Field::kStart;
    case CodeOf("dur"):
      return Field::kDuration;
    case CodeOf("id"):
    case CodeOf("id2"):
      return Field::kId;
    case CodeOf("bp"):
      return Field::kBindingPoint;
    case CodeOf("args"):
      return Field::kArgs;
    default:
      return Field::kOther;
  }
}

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

void SetStart(std::optional<ExactTime> time, TraceEvent& event) {
  event.has_start = time.has_value();
  if (!time) return;
  event.start = time->ns;
  if (std::abs(time->ns) < kLatestPreciseTimeNs) {
    event.start_fraction_ps = time->fraction_ps;
  } else {
    event.start += time->fraction_ps / 500;
  }
}

void SetDuration(std::optional<ExactTime> time, TraceEvent& event) {
  const bool usable = time && time->ns >= 0 && time->ns < kLongestTimePs / 1000;
  event.duration_ps = usable ? time->ns * 1000 + time->fraction_ps : -1;
}

}  // namespace

class EventParser::Reader {
 public:
  explicit Reader(TextTable& texts)
      : texts_(texts),
        launch_flow_category_(texts.Intern("ac2g")),
        key_of_unnamed_arg_(texts.Intern("value")) {
    // Where it may still throw.
    simdjson::get_active_implementation();
  }

  // Throws NotStrictJson.
  void ReadEvents(std::string_view events, ParsedEvents& parsed) {
    array_.assign("[").append(events).append("]").append(simdjson::SIMDJSON_PADDING, '\0');
    auto indexed = parser_.iterate(array_.data(), events.size() + 2, array_.size());
    if (indexed.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    json::document document = Get(std::move(indexed));
    json::array elements = Get(document.get_array());
    for (auto element : elements) {
      json::object object = Get(element.get_object());
      ReadEvent(object, parsed);
    }
    Require(document.at_end());
  }

 private:
  // An event while its fields are read. The texts are escaped.
  struct Draft {
    TraceEvent event;
    std::string_view name;
    std::string_view process;
    std::string_view id;
    bool id_is_local = false;  // To its process.
    bool binds_to_enclosing = false;
    bool has_counter_args = false;
  };

  // Valid until the next call. `escaped` lies in `array_`.
  [[gnu::noinline]] std::string_view Unescape(std::string_view escaped) {
    if (!absl::StrContains(escaped, '\\')) return escaped;
    Require(!IsFrameWithBareBackslashes(escaped));
    unescaped_.resize(escaped.size() + simdjson::SIMDJSON_PADDING);
    auto* out = reinterpret_cast<uint8_t*>(unescaped_.data());
    const json::raw_json_string string(reinterpret_cast<const uint8_t*>(escaped.data()));
    return Get(parser_.unescape(string, out));
  }

  [[gnu::always_inline]] TextId Intern(std::string_view escaped) {
    static_assert(RecentTexts::kShortBytes <= simdjson::SIMDJSON_PADDING);
    return recent_strings_.Find(escaped, [&] { return texts_.Intern(Unescape(escaped)); });
  }

  [[gnu::always_inline]] std::optional<ExactTime> TimeOf(const Token& token) {
    const auto time = token.plain ? ExactTime::FromMicroseconds(*token.plain) : std::nullopt;
    return time ? time : ExactTime::FromMicroseconds(Unescape(token.text));
  }

  [[gnu::always_inline]] void ReadEvent(json::object& object, ParsedEvents& parsed) {
    const size_t args_begin = parsed.packed_args.size();
    Draft draft;
    ReadFields(object, draft, parsed.packed_args);
    // A counter's arguments are read differently, and its phase may follow them.
    if (draft.event.phase == Phase::kCounter && !draft.has_counter_args) {
      parsed.packed_args.resize(args_begin);
      Get(object.reset());
      ReadFields(object, draft, parsed.packed_args);
    }
    if (!Finish(draft)) return parsed.packed_args.resize(args_begin);
    draft.event.packed_args_bytes = parsed.packed_args.size() - args_begin;
    parsed.events.push_back(draft.event);
  }

  // False if the event is of no use.
  bool Finish(Draft& draft) {
    TraceEvent& event = draft.event;
    // Kineto's arrows from launch to kernel, a third of its events, only repeat `correlation`.
    if (event.category == launch_flow_category_) return false;
    // Chrome's own traces may end with an empty object.
    if (event.phase == Phase::kUnsupported && !event.has_start && event.name == 0) return false;
    if (event.phase == Phase::kFlowEndAtNextSlice && draft.binds_to_enclosing) {
      event.phase = Phase::kFlowEndInSlice;
    }
    if (draft.id.empty()) return true;
    std::string id(Unescape(draft.id));
    // An id tells counters of one name apart.
    if (event.phase == Phase::kCounter) {
      event.name = texts_.Intern(absl::StrCat(Unescape(draft.name), "[", id, "]"));
    }
    if (draft.id_is_local) absl::StrAppend(&id, " in ", Unescape(draft.process));
    event.id = std::hash<std::string_view>()(id);
    return true;
  }

  void ReadFields(json::object& object, Draft& draft, std::string& packed_args) {
    for (auto member : object) {
      json::field field = Get(std::move(member));
      Field meaning = FieldNamed(field.escaped_key());
      if (meaning == Field::kOther) meaning = FieldNamed(Unescape(field.escaped_key()));
      const Token token = Token::Of(field.value());
      if (meaning == Field::kArgs && token.kind == Token::Kind::kObject) {
        draft.has_counter_args = draft.event.phase == Phase::kCounter;
        ReadArgs(Get(field.value().get_object()), draft.has_counter_args, packed_args);
      } else {
        ReadField(meaning, token, field.value(), draft);
      }
    }
  }

  [[gnu::always_inline]] void ReadField(Field field, const Token& token, json::value& value,
                                        Draft& draft) {
    if (field == Field::kId && token.kind == Token::Kind::kObject)
      return ReadScopedId(value, draft);
    if (token.kind == Token::Kind::kLiteral) return;
    if (token.is_nested()) return Pass(token.kind, value, kFieldDepth);
    // Recorders differ in which fields they quote, so numbers and strings are read alike.
    const bool is_string = token.kind == Token::Kind::kString;
    const std::string_view text = is_string ? token.text : WithoutZeroFraction(token.text);
    TraceEvent& event = draft.event;
    switch (field) {
      case Field::kPhase:
        event.phase = PhaseOf(text.size() == 1 ? text : Unescape(text));
        break;
      case Field::kName:
        draft.name = text;
        event.name = Intern(text);
        break;
      case Field::kCategory:
        event.category = Intern(text);
        break;
      case Field::kProcess:
        draft.process = text;
        event.process = Intern(text);
        break;
      case Field::kThread:
        event.thread = Intern(text);
        break;
      case Field::kStart:
        SetStart(TimeOf(token), event);
        break;
      case Field::kDuration:
        SetDuration(TimeOf(token), event);
        break;
      case Field::kId:
        draft.id = text;
        break;
      case Field::kBindingPoint:
        draft.binds_to_enclosing = Unescape(text) == "e";
        break;
      default:
        Unescape(text);
        break;
    }
  }

  // `id2` is {"local": ID} or {"global": ID}.
  void ReadScopedId(json::value& value, Draft& draft) {
    json::object object = Get(value.get_object());
    for (auto member : object) {
      json::field field = Get(std::move(member));
      draft.id_is_local = Unescape(field.escaped_key()) == "local";
      json::value& id = field.value();
      const Token token = Token::Of(id);
      if (token.is_nested()) Pass(token.kind, id, kFieldDepth + 1);
      if (token.kind == Token::Kind::kString) draft.id = token.text;
      if (token.kind == Token::Kind::kNumber) draft.id = WithoutZeroFraction(token.text);
    }
  }

  void ReadArgs(json::object object, bool is_counter, std::string& packed) {
    for (auto member : object) {
      json::field field = Get(std::move(member));
      const std::string_view name = field.escaped_key();
      json::value& value = field.value();
      // Kineto's hardware counters have no key.
      const TextId key = name.empty() ? key_of_unnamed_arg_ : Intern(name);
      const Token token = Token::Of(value);
      if (token.kind == Token::Kind::kLiteral && token.text == "null") continue;
      Args::Append(packed, {key, ValueOf(token, value, HoldsNumbers(key), is_counter)});
    }
  }

  [[gnu::always_inline]] Arg::Value ValueOf(const Token& token, json::value& value,
                                            bool holds_numbers, bool is_counter) {
    if (token.plain && token.plain->decimals == 0 && token.plain->digits <= INT64_MAX) {
      return static_cast<int64_t>(token.plain->digits);
    }
    if (token.is_nested()) return InternNested(token.kind, value, holds_numbers);
    if (!IsNumber(token, holds_numbers || is_counter)) return Intern(token.text);
    const std::string_view text = holds_numbers ? WithoutZeroFraction(token.text) : token.text;
    if (const auto integer = ParseNumber<int64_t>(text)) return *integer;
    // As a double, a long integer would lose digits. Only a counter must be a number even so.
    if (is_counter || text.find_first_of(".eE") != std::string_view::npos) {
      if (const auto real = ParseNumber<double>(text)) return *real;
    }
    return texts_.Intern(text);
  }

  // Some recorders, and programs that rewrite traces, quote their numbers.
  static bool IsNumber(const Token& token, bool may_be_quoted) {
    if (token.kind != Token::Kind::kString) return token.kind == Token::Kind::kNumber;
    return may_be_quoted && IsJsonNumber(token.text);
  }

  // The id of an argument that is an object or an array, as compact JSON.
  TextId InternNested(Token::Kind kind, json::value& value, bool holds_numbers) {
    const auto intern = [&](auto container) {
      RecentTexts& recent = holds_numbers ? recent_nested_numbers_ : recent_nested_;
      return recent.Find(WithoutTrailingSpace(Get(container.raw_json())), [&] {
        Get(container.reset());
        compact_.clear();
        AppendCompact(container, holds_numbers, kArgDepth + 1);
        return texts_.Intern(compact_);
      });
    };
    if (kind == Token::Kind::kArray) return intern(Get(value.get_array()));
    return intern(Get(value.get_object()));
  }

  // Checks an object or an array that is of no use. `depth` counts the brackets around it.
  void Pass(Token::Kind kind, json::value& value, int depth) {
    compact_.clear();
    AppendCompact({kind}, value, false, depth);
  }

  void AppendCompact(const Token& token, json::value& value, bool holds_numbers, int depth) {
    if (token.kind == Token::Kind::kArray) {
      AppendCompact(Get(value.get_array()), holds_numbers, depth + 1);
    } else if (token.kind == Token::Kind::kObject) {
      AppendCompact(Get(value.get_object()), holds_numbers, depth + 1);
    } else if (holds_numbers && IsNumber(token, true)) {
      compact_ += WithoutZeroFraction(token.text);
    } else if (token.kind == Token::Kind::kString) {
      AppendQuoted(token.text);
    } else {
      compact_ += token.text;
    }
  }

  void AppendCompact(json::array array, bool holds_numbers, int depth) {
    Require(depth <= kDeepestJsonNesting);
    compact_ += '[';
    const char* separator = "";
    for (auto element : array) {
      compact_ += std::exchange(separator, ",");
      json::value value;
      Require(element.get(value) == simdjson::SUCCESS);
      AppendCompact(Token::Of(value), value, holds_numbers, depth);
    }
    compact_ += ']';
  }

  void AppendCompact(json::object object, bool holds_numbers, int depth) {
    Require(depth <= kDeepestJsonNesting);
    compact_ += '{';
    const char* separator = "";
    for (auto member : object) {
      json::field field = Get(std::move(member));
      compact_ += std::exchange(separator, ",");
      AppendQuoted(field.escaped_key());
      compact_ += ':';
      AppendCompact(Token::Of(field.value()), field.value(), holds_numbers, depth);
    }
    compact_ += '}';
  }

  // Keeps only the escapes that JSON needs, so that a text is the same however it was written.
  void AppendQuoted(std::string_view escaped) {
    const std::string_view text = Unescape(escaped);
    if (text == escaped) return absl::StrAppend(&compact_, "\"", text, "\"");
    rapidjson::StringBuffer quoted;
    rapidjson::Writer<rapidjson::StringBuffer>(quoted).String(text.data(), text.size());
    compact_.append(quoted.GetString(), quoted.GetSize());
  }

  TextTable& texts_;
  const TextId launch_flow_category_;
  const TextId key_of_unnamed_arg_;
  json::parser parser_;
  std::string array_;  // The events in brackets, and the padding that simdjson reads into.
  std::string unescaped_;
  std::string compact_;
  RecentTexts recent_strings_;
  RecentTexts recent_nested_;
  RecentTexts recent_nested_numbers_;
};

EventParser::EventParser(TextTable& texts) : reader_(std::make_unique<Reader>(texts)) {}

EventParser::~EventParser() = default;

bool EventParser::Parse(std::string_view json, ParsedEvents& parsed) {
  parsed.events.clear();
  parsed.packed_args.clear();
  try {
    reader_->ReadEvents(json, parsed);
    return true;
  } catch (const NotStrictJson&) {
    parsed = {};
    return false;
  }
}

}  // namespace xplainer::chrome
