# Programs that execute a script of the repository. A version suffix, as in python3.12, is ignored.
#
# operand        the kind of the first positional argument: script, command, or task (a package.json script)
# language       the language in which its scripts are parsed to find indirect scripts
# skip           leading subcommands to skip, as in `uv run`
# value_options  options that take a value
# inline         options after which no script is run: inline code follows, or a file to check
# script         options whose value is the script; preload: options whose value is an additional script
# chdir          options whose value is the working directory
# defaults       files that it executes when no script is given
# compile        the subcommand that compiles and runs source files, their suffix, and a suffix to exclude
- names: [sh, bash, dash, ash, ksh, zsh, source, .]
  operand: script
  language: shell
  value_options: [-o, +o, -O, +O]
  inline: [-c, -n]
  preload: [--rcfile, --init-file]
- names: [python, pypy, py]
  operand: script
  language: python
  value_options: [-W, -X]
  inline: [-c, -m]
- names: [node, nodejs, tsx, ts-node, zx, deno, bun]
  operand: script
  language: javascript
  skip: [run]
  value_options: [--env-file, --conditions, -C, --project, --tsconfig, --config]
  inline: [-e, --eval, -p, --print, --test, --check, test, build]
  preload: [-r, --require, --import, --loader]
- names: [ruby]
  operand: script
  value_options: [-I, -r]
  inline: [-e, -c]
  chdir: [-C]
- names: [perl]
  operand: script
  value_options: [-I]
  inline: [-e, -E, -c]
- names: [php]
  operand: script
  value_options: [-d, -c]
  inline: [-r, -l]
  script: [-f]
- names: [java]
  operand: script
  value_options: [-cp, -classpath, --class-path, --source]
  script: [-jar]
- names: [Rscript, lua, luajit, julia, elixir, groovy, tclsh, fish, pwsh, runghc, swift]
  operand: script
  inline: [-e, -c, -Command]
- names: [awk, gawk, mawk, sed, jq]
  preload: [-f, --file, --from-file]
- names: [go]
  operand: script
  language: go
  compile: {subcommand: run, suffix: .go, exclude: _test.go}
  value_options: [-tags, -ldflags, -gcflags, -mod, -modfile, -p]
  chdir: [-C]
- names: [make, gmake]
  language: make
  script: [-f, --file, --makefile]
  chdir: [-C, --directory]
  defaults: [GNUmakefile, makefile, Makefile]
- names: [just]
  script: [-f, --justfile]
  defaults: [justfile, Justfile, .justfile]
- names: [task]
  script: [-t, --taskfile]
  chdir: [-d, --dir]
  defaults: [Taskfile.yml, Taskfile.yaml, taskfile.yml, taskfile.yaml]
- names: [rake]
  script: [-f, --rakefile]
  defaults: [Rakefile, rakefile, Rakefile.rb, rakefile.rb]
- names: [tox]
  script: [-c]
  defaults: [tox.ini, tox.toml]
- names: [nox]
  script: [-f, --noxfile]
  defaults: [noxfile.py]
- names: [npm, pnpm, yarn]
  operand: task
  skip: [run, run-script, exec]
  chdir: [--prefix, -C, --dir, --cwd]
- names: [env]
  operand: command
  value_options: [-u, --unset]
  chdir: [-C, --chdir]
- names: [exec, command, time, nohup, setsid, busybox, npx, bunx, cross-env]
  operand: command
- names: [timeout, nice, stdbuf, xargs]
  operand: command
  value_options: [-s, -k, -n, -P, -I, -L, -d, -a, -o, -e]
- names: [uv, poetry, pipenv, pdm, hatch, bundle]
  operand: command
  skip: [run, exec]
  value_options: [--with, --python, --group, --extra, --project]
  chdir: [--directory]
- names: [find]
  preload: [-exec, -execdir]
