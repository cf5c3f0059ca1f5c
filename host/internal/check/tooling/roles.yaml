# The names that tell a command's tooling from the code that it checks. Each entry is a pathclass.Pattern.

# Top-level directories of scripts and settings.
directories: [scripts, script, tools, tool, ci, .ci, hack, .config]

# Scripts whose file name says that they check something.
checker:
  words: [check, checks, checker, lint, linter, verify, ci, cover, coverage, measure, gate]

# The configuration of a checking tool, even if it is source code or the project's source names it.
configuration:
  names: [makefile, gnumakefile, "*.mk", justfile, rakefile, "taskfile.y*ml", noxfile.py, conftest.py, sitecustomize.py,
          setup.cfg, tox.ini, pytest.ini, pytest.toml, mypy.ini, ruff.toml, .ruff.toml, .flake8, pylintrc, .pylintrc, .coveragerc,
          pyrightconfig.json, ".golangci.*", staticcheck.conf, clippy.toml, rustfmt.toml, deny.toml, "biome.json*", ".eslintrc*",
          ".prettierrc*", ".stylelintrc*", ".mocharc*", "eslint.config.*", "prettier.config.*", "stylelint.config.*", "jest.config.*",
          "vitest.config.*", "nyc.config.*", "knip.config.*", "ava.config.*", "xo.config.*", .simplecov, "phpunit.xml*", "phpstan*.neon*",
          "checkstyle*.xml"]

# Possibly configuration, in any directory.
settings:
  names: [".*"]
  words: [ignore, ignored, ignores, exclude, excluded, excludes, exclusions, skip, omit, allow, allowed, allowlist, whitelist,
          baseline, suppress, suppressions, threshold, thresholds, budget, lint, rules]

# Possibly configuration, at the root of the repository or beside a manifest.
project_settings:
  names: ["*rc"]
  suffixes: [.toml, .ini, .cfg, .conf, .config, .json, .jsonc, .json5, .yaml, .yml, .xml, .properties]

# Files that describe how the project is built or run, which the head's source needs as the head has them.
project:
  names: [proven.yaml, ".env*", .gitkeep, .gitattributes, .gitmodules, ".babelrc*", .swcrc, .nvmrc, ".*-version", .tool-versions,
          "rust-toolchain*", pnpm-workspace.yaml, pubspec.yaml, "environment.y*ml", vcpkg.json, "*.versions.toml", "pylock*.toml",
          gradle.properties, "*requirements*", "*constraints*"]
  directories: [.proven, .github/workflows]

# Files that hold both dependencies and settings. The settings are the keys that match `settings` and not `except`.
manifests:
  - names: [package.json]
    format: json
    settings: ["*"]
    except: ["*[dD]ependencies*", overrides, resolutions, pnpm, packageManager, engines, name, version, description, private, license,
             author, contributors, keywords, homepage, repository, bugs, type, main, module, browser, types, typings, exports, imports,
             bin, files, sideEffects, workspaces, babel, browserslist, publishConfig]
  - names: ["tsconfig*.json", jsconfig.json]
    format: json
    settings: ["*"]
    except: [references, compilerOptions/paths, compilerOptions/baseUrl, compilerOptions/rootDir*, compilerOptions/lib,
             compilerOptions/target, compilerOptions/type*, compilerOptions/module*, compilerOptions/jsx*, compilerOptions/resolve*,
             compilerOptions/esModuleInterop, "compilerOptions/*Decorator*", compilerOptions/allowImportingTsExtensions]
  - {names: [composer.json], format: json, settings: [scripts]}
  - {names: ["deno.json*"], format: json, settings: [tasks, lint, fmt, test, exclude]}
  - names: [pyproject.toml]
    format: toml
    settings: [tool]
    except: [tool/poetry, tool/uv, tool/setuptools*, tool/flit, tool/maturin, tool/hatch/build, tool/pdm/build, "tool/pdm/*dependencies"]
  - {names: [cargo.toml], format: toml, settings: [lints, workspace/lints]}
  - names: [go.mod, pom.xml, "build.gradle*", gemfile]
