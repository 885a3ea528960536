#include "engine/local/client/relay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace hetq {
namespace {

constexpr size_t kBlockBytes = size_t{64} << 10;

/// Empty at the end, and nothing if there is nothing yet.
std::optional<std::string> read_block(int fd) {
  std::array<char, kBlockBytes> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count = read(fd, block.data(), block.size());
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  return std::string(block.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
}

}  // namespace

Result<Fd> Relay::add_output(int target, std::string label) {
  auto [reader, writer] = HETQ_TRY(make_pipe());
  fcntl(reader.get(), F_SETFL, O_NONBLOCK);
  outputs_.push_back({std::move(reader), target, std::move(label)});
  return std::move(writer);
}

Result<Fd> Relay::add_input() {
  auto [reader, writer] = HETQ_TRY(make_pipe());
  fcntl(writer.get(), F_SETFL, O_NONBLOCK);
  inputs_.push_back({std::move(writer)});
  return std::move(reader);
}

std::vector<pollfd> Relay::interests() const {
  std::vector<pollfd> events;
  for (const Output& output : outputs_) events.push_back({output.pipe.get(), POLLIN, 0});
  for (const Input& input : inputs_)
    events.push_back({input.unsent.empty() ? -1 : input.pipe.get(), POLLOUT, 0});
  const bool all_sent =
      std::ranges::all_of(inputs_, [](const Input& input) { return input.unsent.empty(); });
  events.push_back({!inputs_.empty() && all_sent ? STDIN_FILENO : -1, POLLIN, 0});
  return events;
}

void Relay::pump(std::span<const pollfd> events) {
  auto event = events.begin();
  for (Output& output : outputs_) {
    if ((event++)->revents != 0) forward(output);
  }
  for (Input& input : inputs_) {
    if ((event++)->revents == 0) continue;
    const ssize_t count = write(input.pipe.get(), input.unsent.data(), input.unsent.size());
    if (count < 0 && errno != EAGAIN) input = {};
    input.unsent.erase(0, static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
  std::erase_if(inputs_, [](const Input& input) { return !input.pipe; });
  if (event->revents != 0) read_input();
}

void Relay::read_input() {
  const std::optional<std::string> block = read_block(STDIN_FILENO);
  if (block == "") inputs_.clear();
  for (Input& input : inputs_) input.unsent = block.value_or("");
}

bool Relay::forward(Output& output) {
  const std::optional<std::string> block =
      output.pipe ? read_block(output.pipe.get()) : std::nullopt;
  if (!block) return false;
  output.line += *block;
  const bool ended = block->empty();
  // Output with no line ends in it must not pile up.
  const bool all = ended || (output.line.size() >= kBlockBytes && !output.line.contains("\n"));
  const size_t size = all ? output.line.size() : output.line.rfind('\n') + 1;
  std::string text;
  for (size_t first = 0; first < size;) {
    const size_t end = std::min(output.line.find('\n', first), size - 1) + 1;
    text.append(output.label).append(output.line, first, end - first);
    first = end;
  }
  if (!output.label.empty() && !text.empty() && !text.ends_with('\n')) text += '\n';
  output.line.erase(0, size);
  // Where nobody reads any more, the task is to find that out too.
  if (!write_all(output.target, text) || ended) output.pipe = Fd();
  return static_cast<bool>(output.pipe);
}

void Relay::drain() {
  for (Output& output : outputs_) {
    while (forward(output)) {
    }
  }
}

}  // namespace hetq
