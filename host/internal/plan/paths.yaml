# The host's built-in path rules, which need no plugin. Comparison is in lower case.
# A path matches an entry if it has one of its
#   words        anywhere, split at punctuation, digits and camelCase
#   directories  as a complete directory name
#   names        as its file name, where * matches any text
#   suffixes     as the suffix of its file name

# The default path rules.
classes:
  - class: security
    description: authentication
    words: [auth, authn, authenticate, authentication, authenticator, oauth, oidc, openid, saml, sso, ldap, jwt,
            login, logout, signin, signup, session, sessions, password, passwords, passwd, mfa, otp, totp, webauthn, csrf, security]
  - class: security
    description: secrets
    words: [secret, secrets, credential, credentials, keystore, keychain, keyring, vault, apikey]
    names: [.env, .env.*, .netrc, .npmrc, .pypirc, id_rsa*, id_ed25519*]
    suffixes: [.pem, .key, .p12, .pfx, .jks]
  - class: security
    description: cryptography
    words: [crypto, cryptography, crypt, cipher, ciphers, encrypt, encryption, decrypt, tls, ssl, hmac, bcrypt, signing, certificate, certificates]
  - class: security
    description: permissions
    words: [authz, authorize, authorise, authorization, authorisation, permission, permissions, rbac, acl, acls, iam, sudoers, privilege, privileges]
    names: [codeowners, proven.yaml]
    directories: [.proven]
  - class: security
    description: CI workflows
    directories: [.github/workflows, .github/actions, .gitea/workflows, .forgejo/workflows, .gitlab/ci, .circleci, .buildkite, .woodpecker, .ci]
    names: [.gitlab-ci.yml, jenkinsfile*, azure-pipelines*.yml, bitbucket-pipelines.yml, .travis.yml, .drone.yml, .woodpecker.yml, action.yml, action.yaml]
  - class: mobile
    description: mobile apps
    directories: [android, ios]
    names: [androidmanifest.xml]
    suffixes: [.swift, .dart, .storyboard, .xib, .pbxproj]
  - class: ui
    description: user interfaces
    suffixes: [.css, .scss, .sass, .less, .html, .jsx, .tsx, .vue, .svelte]

# The closed list of manifests. If one can also configure commands, `inert` lists
# the keys that cannot: an edit to any other key is not a dependency change.
manifests:
  - names: [go.mod, go.sum, go.work, go.work.sum, package-lock.json, npm-shrinkwrap.json, yarn.lock, pnpm-lock.yaml, bun.lock, deno.lock,
            cargo.lock, poetry.lock, uv.lock, pdm.lock, pipfile.lock, pylock.toml, requirements*.txt, "*-requirements.txt", "*_requirements.txt",
            requirements*.in, constraints*.txt, gemfile.lock, composer.lock, gradle.lockfile, libs.versions.toml, packages.lock.json,
            pubspec.lock, podfile.lock, package.resolved, mix.lock, flake.lock]
  - names: [package.json]
    format: json
    inert: [dependencies, devDependencies, peerDependencies, peerDependenciesMeta, optionalDependencies, bundledDependencies,
            overrides, resolutions, pnpm/overrides, packageManager, engines, name, version, description, private, license,
            author, contributors, keywords, homepage, repository, bugs]
  - names: [pnpm-workspace.yaml]
    format: yaml
    inert: [catalog, catalogs, overrides, minimumReleaseAgeExclude]
  - names: [composer.json]
    format: json
    inert: [require, require-dev, conflict, suggest, name, version, description, license]
  - names: [cargo.toml]
    format: toml
    inert: [dependencies, dev-dependencies, build-dependencies, target/*/*dependencies, workspace/dependencies, workspace/package/version,
            package/name, package/version, package/edition, package/rust-version, package/description, package/license,
            package/authors, package/keywords, package/categories, package/homepage, package/repository]
  - names: [pyproject.toml]
    format: toml
    inert: [project/dependencies, project/optional-dependencies, project/requires-python, project/name, project/version, project/description,
            project/authors, project/maintainers, project/keywords, project/classifiers, project/urls, project/license,
            build-system/requires, dependency-groups, tool/poetry/*dependencies, tool/poetry/group/*/dependencies, tool/poetry/version, tool/uv/*dependencies]
  - names: [pipfile]
    format: toml
    inert: [packages, dev-packages, requires]
  - names: [pubspec.yaml]
    format: yaml
    inert: [dependencies, dev_dependencies, dependency_overrides, environment, name, version, description]
  - names: [pom.xml]
    format: xml
    inert: [project/dependencies, project/dependencyManagement, project/version, project/parent/version, "project/properties/*[vV]ersion",
            project/build/plugins/plugin/version, project/build/pluginManagement/plugins/plugin/version,
            project/profiles/profile/dependencies, project/profiles/profile/build/plugins/plugin/version]
  - names: [gemfile]
    format: gemfile
