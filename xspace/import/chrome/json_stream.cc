#include "xspace/import/chrome/json_stream.h"

#include <cstring>

namespace xplainer::chrome {

bool JsonStream::ReadUpTo(size_t bytes) {
  if (is_drained_ || bytes <= unread().size()) return false;
  MoveUnread(0, bytes);
  const size_t added = ReadContent(std::span(buffer_).subspan(end_));
  end_ += added;
  return added > 0;
}

void JsonStream::Skip(size_t bytes) {
  begin_ += bytes;
  offset_ += bytes;
}

size_t JsonStream::Take(std::span<char> out) {
  const size_t copied = unread().copy(out.data(), out.size());
  Skip(copied);
  const size_t read = ReadContent(out.subspan(copied));
  offset_ += read;
  return copied + read;
}

void JsonStream::PutBack(std::string_view text) {
  if (text.size() > begin_) MoveUnread(text.size(), text.size() + unread().size());
  begin_ -= text.size();
  offset_ -= text.size();
  text.copy(buffer_.data() + begin_, text.size());
}

size_t JsonStream::ReadContent(std::span<char> out) {
  const size_t count = content_.Read(out);
  is_drained_ |= count < out.size();
  return count;
}

void JsonStream::MoveUnread(size_t begin, size_t size) {
  const size_t length = unread().size();
  if (size > buffer_.size()) buffer_.Resize(size);
  std::memmove(buffer_.data() + begin, buffer_.data() + begin_, length);
  if (size < buffer_.size()) buffer_.Resize(size);
  begin_ = begin;
  end_ = begin + length;
}

}  // namespace xplainer::chrome
