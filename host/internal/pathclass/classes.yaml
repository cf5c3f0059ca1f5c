# Each class is a pathclass.Pattern.

# Input to tests, which is never part of a project even if it looks like source or a manifest.
fixture:
  directories: [testdata, fixtures, __fixtures__, test/resources]

# More test data. Projects also use these names for packages, so source files in them do not count.
test_data:
  directories: [test-data, test_data, fixture, __snapshots__, snapshots, golden, goldens]
  names: ["*.golden.*", "*.expected.*"]

test_directory:
  directories: [test, tests, __tests__]

template:
  directories: [template, templates, __templates__, skeleton, cookiecutter]

# Ordinary documentation, which no test is assumed to read.
documentation:
  directories: [doc, docs, documentation, .github, .changeset, changelog.d, changes, news]
  names: ["readme*", "licen[cs]e*", "copying*", "notice*", "changelog*", "changes*", "history*", "news*", "authors*",
          "contribut*", "code_of_conduct*", "security*"]

# Copies of third-party code.
vendored:
  directories: [vendor, node_modules, site-packages]

# Lock files and source maps.
generated:
  names: [go.sum, go.work.sum, package-lock.json, npm-shrinkwrap.json, yarn.lock, pnpm-lock.yaml, bun.lock, deno.lock, cargo.lock,
          poetry.lock, uv.lock, pdm.lock, pipfile.lock, gemfile.lock, composer.lock, gradle.lockfile, packages.lock.json,
          pubspec.lock, podfile.lock, package.resolved, mix.lock, flake.lock, "*.js.map", "*.css.map"]

# Never prose, whatever prose_suffixes says.
non_prose:
  names: [cmakelists.txt, "*requirements*.txt", "*constraints*.txt", conanfile.txt, meson_options.txt, runtime.txt, apt.txt,
          robots.txt, compile_flags.txt, modules.txt, "*.cmake.txt"]
  suffixes: [.mdx, .go, .mod, .sum, .work, .s, .c, .h, .cc, .cpp, .cxx, .hpp, .m, .mm, .rs, .zig, .py, .pyi, .pyx, .ipynb, .rb, .erb,
             .php, .pl, .pm, .lua, .r, .rmd, .qmd, .jl, .js, .mjs, .cjs, .jsx, .ts, .mts, .cts, .tsx, .vue, .svelte, .astro, .java, .kt, .kts,
             .scala, .groovy, .gradle, .clj, .cs, .fs, .vb, .swift, .dart, .ex, .exs, .erl, .hs, .lhs, .ml, .nix, .sh, .bash, .zsh, .fish,
             .ps1, .bat, .cmd, .mk, .cmake, .bzl, .sql, .proto, .graphql, .tf, .hcl, .yaml, .yml, .json, .toml, .ini, .cfg, .conf, .env,
             .xml, .html, .htm, .svg, .css, .tmpl, .tpl, .j2, .lock, .txtar, .patch, .diff, .dockerfile]

# The suffixes of source files, by the name of their language.
languages:
  "C": [.c, .h]
  "C++": [.cc, .cpp, .cxx, .hh, .hpp]
  "C#": [.cs]
  "Clojure": [.clj, .cljs]
  "Dart": [.dart]
  "Elixir": [.ex, .exs]
  "Erlang": [.erl]
  "F#": [.fs]
  "Go": [.go]
  "Groovy": [.groovy]
  "Haskell": [.hs]
  "Java": [.java]
  "JavaScript": [.js, .jsx, .mjs, .cjs]
  "Julia": [.jl]
  "Kotlin": [.kt, .kts]
  "Lua": [.lua]
  "OCaml": [.ml]
  "Objective-C": [.m, .mm]
  "PHP": [.php]
  "Perl": [.pl, .pm]
  "PowerShell": [.ps1]
  "Python": [.py]
  "R": [.r]
  "Ruby": [.rb]
  "Rust": [.rs]
  "SQL": [.sql]
  "Scala": [.scala]
  "Svelte": [.svelte]
  "Swift": [.swift]
  "Terraform": [.tf]
  "TypeScript": [.ts, .tsx, .mts, .cts]
  "Vue": [.vue]
  "Zig": [.zig]
  "shell": [.sh, .bash, .zsh]
