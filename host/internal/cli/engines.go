package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/cli/conformance"
	"github.com/proven/proven/host/internal/cli/scaffold"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/tempdir"
)

func (a *app) newEnginesCommand() *cobra.Command {
	cmd := a.newEnginesListCommand("engines")
	cmd.AddCommand(a.newEnginesListCommand("list"), a.newEnginesAddCommand(), a.newEnginesRemoveCommand(), a.newEnginesNewCommand(), a.newEnginesCheckCommand())
	return cmd
}

func (a *app) newEnginesListCommand(name string) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: "Start each engine and show its state", Args: cobra.NoArgs}
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) (err error) {
		if req.Settings, err = review.LoadSettings(cmd.Context(), req); err != nil {
			return err
		}
		plugins, err := listEngines(cmd.Context(), req)
		if err != nil {
			return err
		}
		byName := map[string]pluginhost.PluginInfo{}
		for _, plugin := range plugins {
			byName[plugin.Name] = plugin
		}
		return a.printData(format, map[string]any{"engines": byName}, func(w io.Writer) {
			table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ENGINE\tKIND\tSTATE\tDETAIL")
			for _, plugin := range plugins {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", plugin.Name, plugin.Kind, plugin.State, plugin.Detail())
			}
			table.Flush()
		})
	})
	return cmd
}

func listEngines(ctx context.Context, req review.Request) ([]pluginhost.PluginInfo, error) {
	plugins := pluginhost.Start(ctx, req.Settings, req.StateDir, req.Log)
	defer plugins.Close()
	return plugins.ListPlugins(), plugins.CheckConfigErrors()
}

// entryFlags holds the flags that override a plugin's entry in the settings.
type entryFlags struct{ configPairs, env []string }

func addEntryFlags(cmd *cobra.Command) *entryFlags {
	f := &entryFlags{}
	cmd.Flags().StringArrayVar(&f.configPairs, "set", nil, "set `KEY=VALUE` in the plugin's config, where the value is YAML")
	cmd.Flags().StringSliceVar(&f.env, "env", nil, "pass the environment variables `A,B` to the plugin")
	return f
}

// buildEntry returns the matching element of entries, or a new entry, updated with the flags and with the path and
// checksum of executable.
func (f *entryFlags) buildEntry(entries []settings.Engine, executable, name string) (entry settings.Engine, err error) {
	if executable, err = filepath.Abs(executable); err != nil {
		return entry, err
	}
	if i := slices.IndexFunc(entries, func(entry settings.Engine) bool { return entry.Name == name || name == "" && entry.Path == executable }); i >= 0 {
		entry = entries[i]
	}
	entry.Name, entry.Path = cmp.Or(name, entry.Name), executable
	if len(f.env) > 0 {
		entry.EnvNames = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.EnvNames, f.env))))
	}
	for _, pair := range f.configPairs {
		var value any
		key, text, ok := strings.Cut(pair, "=")
		if !ok || yaml.Unmarshal([]byte(text), &value) != nil {
			return entry, fmt.Errorf("--set is %q; use KEY=VALUE, such as 'allow=[MIT, ISC]'", pair)
		}
		existing, _ := entry.Config.(map[string]any)
		config := map[string]any{}
		maps.Copy(config, existing)
		config[key], entry.Config = value, config
	}
	if entry.SHA256, err = pluginhost.ComputeChecksum(executable); err != nil {
		return entry, fmt.Errorf("%w; give the path of the plugin's executable", err)
	}
	return entry, nil
}

func (a *app) getOperatorFilePath() string { return cmp.Or(a.configPath, settings.GetUserConfigPath()) }

func (a *app) newEnginesAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add PATH",
		Short: "Start a plugin once, and write it into your settings with its checksum",
		Long: `Start a plugin once, and write it into your settings (or the --config file) with
its checksum. Add it again after each new build.

A plugin runs with your privileges, outside the sandbox. Add only one that you trust.`,
		Args: cobra.ExactArgs(1),
	}
	flags, format := addEntryFlags(cmd), addFormatFlag(cmd)
	name := cmd.Flags().String("name", "", "the `NAME` in reports (default: the plugin's own)")
	replaces := cmd.Flags().String("replaces", "", "the bundled `ENGINE` that the plugin replaces: scout, markovian, hmem or worldmodel")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		var entry settings.Engine
		if err := settings.EditEngines(a.getOperatorFilePath(), func(entries []settings.Engine) (_ []settings.Engine, err error) {
			if entry, err = flags.buildEntry(entries, args[0], *name); err != nil {
				return nil, err
			}
			index := slices.IndexFunc(entries, func(existing settings.Engine) bool { return existing.Name == entry.Name })
			entry.Replaces = cmp.Or(*replaces, entry.Replaces)
			if index < 0 {
				index, entries = len(entries), append(entries, entry)
			}
			err = probePlugin(cmd.Context(), req, &entry)
			entries[index] = entry
			return entries, err
		}); err != nil {
			return err
		}
		return a.printData(format, map[string]string{"name": entry.Name, "path": entry.Path, "sha256": entry.SHA256, "replaces": entry.Replaces, "file": a.getOperatorFilePath()}, func(w io.Writer) {
			role := "as an analyzer"
			if entry.Replaces != "" || pluginhost.IsBundledAnalyzer(entry.Name) {
				role = "in place of the bundled " + cmp.Or(entry.Replaces, entry.Name)
			}
			fmt.Fprintf(w, "Added %s to %s, %s. It runs with your privileges in every review.\n", entry.Name, a.getOperatorFilePath(), role)
		})
	})
	return cmd
}

// probePlugin starts the plugin to validate its config, and fills in the name and the replaced engine of entry.
func probePlugin(ctx context.Context, req review.Request, entry *settings.Engine) error {
	tempDir, err := tempdir.New()
	if err != nil {
		return err
	}
	defer tempDir.Remove()
	p, err := pluginhost.StartProbe(ctx, applyDefaultName(*entry), tempDir.Path, req.Log)
	if err != nil {
		return fmt.Errorf("%s was not added: %w", entry.Path, err)
	}
	defer p.Close()
	if entry.Name == "" && pluginhost.IsBundledAnalyzer(p.Description.Name) {
		return fmt.Errorf("%s was not added: its name, %s, is that of a bundled analyzer; give it another --name, or --name %[2]s to run it in place of that one", entry.Path, p.Description.Name)
	}
	var engineNames []string
	for _, kind := range p.Description.Kinds {
		engineNames = append(engineNames, pluginhost.LookUpBundledEngine(kind))
	}
	entry.Name = cmp.Or(entry.Name, p.Description.Name)
	if entry.Replaces == "" && len(engineNames) == 1 {
		entry.Replaces = engineNames[0]
	}
	if !slices.Contains(engineNames, entry.Replaces) {
		return fmt.Errorf("%s was not added: it cannot serve as the %s; its kinds are %v, so choose with --replaces", entry.Path, cmp.Or(entry.Replaces, "analyzer"), p.Description.Kinds)
	}
	return nil
}

// applyDefaultName names entry after its executable if it has no name, for use in messages.
func applyDefaultName(entry settings.Engine) settings.Engine {
	entry.Name = cmp.Or(entry.Name, filepath.Base(entry.Path))
	return entry
}

func (a *app) newEnginesRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a plugin from your settings; its executable and its state directory are kept",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			err := settings.EditEngines(a.getOperatorFilePath(), func(entries []settings.Engine) ([]settings.Engine, error) {
				i := slices.IndexFunc(entries, func(entry settings.Engine) bool { return entry.Name == args[0] })
				if i < 0 {
					return nil, fmt.Errorf("%s has no engine called %q; `proven engines` lists them, and a bundled one has a switch instead", a.getOperatorFilePath(), args[0])
				}
				return slices.Delete(entries, i, i+1), nil
			})
			if err == nil {
				_, err = fmt.Fprintf(sanitizingWriter{a.stdout}, "Removed %s from %s.\n", args[0], a.getOperatorFilePath())
			}
			return err
		},
	}
}

func (a *app) newEnginesCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check PATH",
		Short: "Run the conformance tests on a plugin; the exit code is 1 if any fails",
		Args:  cobra.ExactArgs(1),
	}
	flags, format := addEntryFlags(cmd), addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		loaded, err := settings.Load(settings.Sources{ConfigFile: a.configPath})
		if err != nil {
			return err
		}
		entry, err := flags.buildEntry(loaded.Engines, args[0], "")
		if err != nil {
			return err
		}
		entry.SHA256 = "" // The checksum was just computed, and verifying it slows every start.
		var checks []checkResult
		for _, c := range conformance.CheckPlugin(cmd.Context(), applyDefaultName(entry), req.Log) {
			checks = append(checks, newCheckResult(c.Name, c.Detail, c.Err))
		}
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		return a.printChecks(format, checks)
	})
	return cmd
}

func (a *app) newEnginesNewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "new NAME", Short: "Generate a Go module with a working, tested analyzer, in proven-engine-NAME", Args: cobra.ExactArgs(1)}
	sdkDir := cmd.Flags().String("sdk", "", "the `DIR` of a clone of Proven (default: the one that built this program)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := strings.TrimPrefix(args[0], "proven-engine-")
		if err := settings.CheckEngineName(name); err != nil {
			return fmt.Errorf("the plugin %w", err)
		}
		dir := "proven-engine-" + name
		if err := scaffold.CreateAnalyzer(cmd.Context(), dir, name, *sdkDir); err != nil {
			return err
		}
		_, err := fmt.Fprintf(a.stdout, "Wrote %s. Next:\n\n  cd %[1]s\n  go test && go build\n  proven engines check ./%[1]s\n  proven engines add ./%[1]s\n", dir)
		return err
	}
	return cmd
}
