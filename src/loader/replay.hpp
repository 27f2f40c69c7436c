#pragma once

// A model of glibc's dynamic loader: which file each name leads to in one process, and why. Unlike
// the loader it goes on past a failure, so that one replay shows them all.

#include <optional>
#include <string>
#include <vector>

#include "loader/system.hpp"

namespace gpuenv {

// The rule by which a file was found.
enum class Via { none, loaded, path, preload, rpath, library_path, runpath, cache, system };

// "LD_LIBRARY_PATH", "RUNPATH", ...
std::string to_text(Via via);

constexpr size_t no_object = static_cast<size_t>(-1);

// A file that the loader would try.
struct Candidate {
  std::string path;
  Via via = Via::none;
  std::string entry;          // Of the search list, as it is written there.
  size_t owner = no_object;   // Whose RPATH or RUNPATH that is.
  bool in_subfolder = false;  // Of hwcaps.
};

// One object's request for a name.
struct Edge {
  enum class Kind { needed, preloaded, opened, optional };
  size_t from = no_object;
  std::string name;
  Kind kind = Kind::needed;
  size_t to = no_object;
  Candidate found;  // With `defect`, the file on which the search failed.
  std::string defect;
  Strings passed_over;  // Files of that name that the loader skipped, each with the reason.
};

struct Object {
  std::string path;
  const ElfFile* elf = nullptr;
  Strings names;  // That it answers to.
  std::string origin;
  size_t parent = no_object;  // Whose RPATH it inherits; dlopen passes on none.
  size_t edge = no_object;    // The request that loaded it.
  std::vector<size_t> needs;
};

// A symbol version, or a symbol, that an object wants and does not get.
struct Unbound {
  size_t object = no_object;
  std::string symbol;  // Empty where a whole version is missing.
  std::string version;
  size_t provider = no_object;  // Known only for a version.
};

class Replay {
 public:
  // Starts `program` with its preloads. With none, it is a program that has only the C library.
  Replay(LoaderSystem& system, const Environment& environment, const std::string& program);

  // dlopen with RTLD_NOW, called from an object; 0 is the program. Returns the object, if any.
  size_t open(const std::string& name, size_t caller, Edge::Kind kind, bool global = false);

  // Every file of that name that a search from the object could reach, in its order.
  [[nodiscard]] std::vector<Candidate> candidates(const std::string& name, size_t from) const;
  // The folders of that search, in `path`.
  [[nodiscard]] std::vector<Candidate> search_folders(size_t from) const;
  [[nodiscard]] size_t loaded(std::string_view name) const;

  [[nodiscard]] const std::vector<Object>& objects() const { return objects_; }
  [[nodiscard]] const std::vector<Edge>& edges() const { return edges_; }
  [[nodiscard]] const std::vector<Unbound>& unbound() const { return unbound_; }
  [[nodiscard]] const Image& image(size_t object) const { return objects_[object].elf->image; }
  // "the RUNPATH of libtorch.so ($ORIGIN/../lib)"
  [[nodiscard]] std::string reason(const Candidate& candidate) const;

 private:
  [[nodiscard]] std::optional<std::string> expand(std::string_view text, size_t owner) const;
  void add_folders(std::vector<Candidate>& folders, std::string_view list, Via via,
                   size_t owner) const;
  void search(Edge& edge) const;
  size_t request(const std::string& name, size_t from, Edge::Kind kind);
  size_t add_object(const std::string& path, size_t parent);
  // Loads breadth-first all that the objects need, and returns them with it: their symbol scope.
  std::vector<size_t> load_needs(std::vector<size_t> scope, size_t first_new);
  void bind(const std::vector<size_t>& scope, size_t first_new);

  LoaderSystem* system_;
  std::string library_path_;
  bool secure_ = false;
  std::vector<Object> objects_;
  std::vector<Edge> edges_;
  std::vector<Unbound> unbound_;
  std::vector<size_t> global_;
};

}  // namespace gpuenv
