"""The real Lmod and Environment Modules, in any of the shells."""

from .shells import steps

SYSTEMS = ["lmod lua", "lmod tcl", "modules tcl"]
BOOKKEEPING = ("LMOD", "MODULE", "_ModuleTable", "_LMFILES_", "BASH_FUNC", "MANPATH")
# What a site's own modulefiles do.
SITE_MODULES = {
    "cuda": "setenv CUDA_HOME /opt/cuda-12\nsetenv THREADS 12\nprepend-path LD_LIBRARY_PATH /opt/cuda-12/lib",
    "numpy": "prepend-path PYTHONPATH /opt/numpy",
}


def of_the_user(env):
    """Without what the module system keeps for itself."""
    own = [k for k in env if any(word in k for word in BOOKKEEPING)]
    return {k: v for k, v in env.items() if k not in own or k.startswith("_GPUENV_")}


def visible(env):
    """Without the undo record too."""
    return {k: v for k, v in of_the_user(env).items() if not k.startswith("_GPUENV_")}


class Modules:
    def __init__(self, name, site, conda_tool):
        self.system, self.language = name.split()
        self.site = site
        self.init = "/usr/share/modules/init"
        if self.system == "lmod":
            self.init = next(conda_tool("lmod").glob("lmod/[0-9]*/init"))

    def file(self, name):
        return self.site.home / "modules" / (name + (".lua" if self.language == "lua" else ""))

    def install(self, name, folder, *words):
        prefix = self.site.home / folder
        self.site.run("apply", *words, "-p", prefix, "--modulefile", self.file(name))
        return prefix

    def add(self, texts):
        """Writes modulefiles in Tcl, which both systems read."""
        for name, text in texts.items():
            (self.site.home / "modules" / name).write_text(f"#%Module\n{text}\n")

    def run(self, *lines, start=None, shell="bash", first=""):
        """The steps before the lines and after each."""
        init = f"{self.init}/{'sh' if shell == 'dash' else shell}"
        setup = f"{'.' if shell == 'dash' else 'source'} {init}\nmodule use modules\n{first}"
        found = steps(shell, self.site.home, lines, start, setup)
        return [step._replace(env=of_the_user(step.env)) for step in found]
