#include "loader/replay.hpp"

#include <sys/xattr.h>
#include <unistd.h>

namespace gpuenv {
namespace {

// Whether starting the program would raise this user's privileges.
bool runs_securely(const std::string& path, const struct stat& status) {
  return ((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
         ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()) ||
         (::getuid() != 0 && ::getxattr(path.c_str(), "security.capability", nullptr, 0) > 0);
}

}  // namespace

Replay::Replay(LoaderSystem& system, const Environment& environment, const std::string& program)
    : system_(&system) {
  add_object(program, no_object);
  objects_[0].origin = program.empty() ? "" : real_path(program).parent_path().string();
  secure_ = runs_securely(program, objects_[0].elf->file.status());
  if (!secure_) library_path_ = replace_all(value_of(environment, "LD_LIBRARY_PATH"), ";", ":");
  std::vector<size_t> scope{0};
  const std::string interpreter =
      program.empty() ? system.interpreter() : std::string(image(0).interpreter);
  if (interpreter.empty() && image(0).needed.empty()) return;  // Linked statically.
  if (!interpreter.empty()) request(interpreter, 0, Edge::Kind::needed);

  const std::string preloads = secure_ ? "" : value_of(environment, "LD_PRELOAD");
  for (const std::string& name :
       words(replace_all(preloads + " " + system.preload_list(), ":", " "))) {
    const size_t object = request(name, 0, Edge::Kind::preloaded);
    if (object != no_object) add_once(scope, object);
  }
  if (program.empty()) {
    const size_t libc = request("libc.so.6", 0, Edge::Kind::needed);
    if (libc != no_object) add_once(scope, libc);
  }
  global_ = load_needs(scope, 0);
  bind(global_, 0);
}

size_t Replay::open(const std::string& name, size_t caller, Edge::Kind kind, bool global) {
  const size_t first_new = objects_.size();
  const size_t object = request(name, caller, kind);
  if (object == no_object) return object;
  std::vector<size_t> scope = global_;
  for (const size_t member : load_needs({object}, first_new)) add_once(scope, member);
  bind(scope, first_new);
  if (global) global_ = scope;
  return object;
}

size_t Replay::loaded(std::string_view name) const {
  for (size_t i = 0; i < objects_.size(); ++i) {
    if (has(objects_[i].names, name)) return i;
  }
  return no_object;
}

size_t Replay::add_object(const std::string& path, size_t parent) {
  Object object{path, &system_->file(path), {path}};
  if (!object.elf->image.soname.empty()) object.names.emplace_back(object.elf->image.soname);
  // A library's $ORIGIN is where it was found, with no link followed.
  std::error_code error;
  object.origin = fs::absolute(path, error).parent_path();
  object.parent = parent;
  objects_.push_back(std::move(object));
  return objects_.size() - 1;
}

size_t Replay::request(const std::string& name, size_t from, Edge::Kind kind) {
  Edge edge{from, name, kind, loaded(name)};
  if (edge.to != no_object) {
    edge.found = {objects_[edge.to].path, Via::loaded};
  } else if (search(edge); edge.found.via != Via::none && edge.defect.empty()) {
    if (kind == Edge::Kind::preloaded) edge.found.via = Via::preload;
    const MappedFile& file = system_->file(edge.found.path).file;
    for (size_t i = 1; i < objects_.size() && edge.to == no_object; ++i) {
      if (objects_[i].elf->file.same_file(file)) edge.to = i;
    }
    if (edge.to == no_object) {
      const bool at_run_time = kind == Edge::Kind::opened || kind == Edge::Kind::optional;
      edge.to = add_object(edge.found.path, at_run_time ? no_object : from);
      objects_[edge.to].edge = edges_.size();
    }
    if (!contains(name, "$")) add_once(objects_[edge.to].names, name);
  }
  edges_.push_back(std::move(edge));
  return edges_.back().to;
}

std::vector<size_t> Replay::load_needs(std::vector<size_t> scope, size_t first_new) {
  for (size_t next = 0; next < scope.size(); ++next) {
    const size_t object = scope[next];
    if (object >= first_new) {
      for (const std::string_view name : image(object).needed) {
        const size_t found = request(std::string(name), object, Edge::Kind::needed);
        if (found != no_object) objects_[object].needs.push_back(found);
      }
    }
    for (const size_t need : objects_[object].needs) add_once(scope, need);
  }
  return scope;
}

void Replay::bind(const std::vector<size_t>& scope, size_t first_new) {
  // Beside a missing library, a symbol that nothing defines is no news.
  const bool whole = std::all_of(scope.begin(), scope.end(), [&](size_t object) {
    return objects_[object].needs.size() == image(object).needed.size();
  });

  for (size_t object = first_new; object < objects_.size(); ++object) {
    std::vector<std::string_view> lacking;
    for (const auto& [index, need] : image(object).version_needs) {
      const size_t provider = loaded(need.file);
      if (provider == no_object || need.weak || offers_version(image(provider), need.version))
        continue;
      unbound_.push_back({object, "", std::string(need.version), provider});
      lacking.push_back(need.version);
    }
    for (const Import& wanted : imports_of(image(object))) {
      const size_t provider = wanted.need.file.empty() ? no_object : loaded(wanted.need.file);
      const auto binds = [&](size_t other) {
        return defines(image(other), wanted.name, wanted.need.version);
      };
      if (provider == no_object ? !whole : has(lacking, wanted.need.version) || binds(provider))
        continue;
      if (std::any_of(scope.begin(), scope.end(), binds)) continue;
      unbound_.push_back(
          {object, std::string(wanted.name), std::string(wanted.need.version), provider});
    }
  }
}

}  // namespace gpuenv
