package shell

import "strings"

// tomlTaskTables lists the runners whose tasks are in TOML, with the table that holds them and the files that may have it.
const tomlTaskTables = `
poe tool.poe.tasks pyproject.toml
pdm tool.pdm.scripts pyproject.toml
hatch tool.hatch.envs.default.scripts pyproject.toml
rye tool.rye.scripts pyproject.toml
pixi tasks pixi.toml
mise tasks mise.toml .mise.toml
`

// followRunnerTask follows a task of rake or of a runner in tomlTaskTables, without its dependencies.
// It reports whether it found the task.
func (w *walker) followRunnerTask(runner, task string) bool {
	table, fileNames := cutWord(findRow(tomlTaskTables, runner))
	if runner == "rake" {
		fileNames = "Rakefile"
	}
	dir, content := w.findUpwards(w.dir, fileNames)
	if !content.isReadable || !w.spend(len(content.text)) {
		return false
	}
	if runner == "rake" {
		w.guardCycle([]string{dir, runner, task}, func() { w.followCode(findRakeTask(content.text, task)) })
		return false // Its dependencies are not read, so its name still counts.
	}
	commands := findTOMLTask(content.text, table, task)
	w.guardCycle([]string{dir, runner, task}, func() {
		for _, command := range commands {
			w.followNamed(runner, task, nil, func() { w.followText(dir, command) })
		}
	})
	return len(commands) > 0
}

// findRakeTask returns the block of a task that is outside any namespace.
func findRakeTask(text, task string) string {
	for _, header := range []string{"\ntask :" + task + " ", "\ntask :" + task + ",", "\ntask " + task + ": "} {
		if _, rest, found := strings.Cut("\n"+text, header); found {
			if firstLine, _, _ := strings.Cut(rest, "\n"); !strings.Contains(" "+firstLine, " do") {
				return firstLine
			}
			block, _, _ := strings.Cut(rest, "\nend")
			return block
		}
	}
	return ""
}

// findTOMLTask returns the strings of the key task in table, or of a command's key in the table of that name.
func findTOMLTask(text, table, task string) []string {
	var section string
	for offset := 0; offset < len(text); {
		line, _, _ := strings.Cut(text[offset:], "\n")
		key, _, isEntry := strings.Cut(line, "=")
		if name := strings.Trim(key, `"' `); isEntry && (section == table && name == task || section == table+"."+task && isListed("run cmd shell", name)) {
			value := scanSource(text[offset+len(key)+1:])
			return value.getLiterals(cutExpression(value.text, "\n"))
		}
		if strings.HasPrefix(line, "[") {
			section = strings.ReplaceAll(strings.Trim(line, "[] "), `"`, "")
		}
		offset += len(line) + 1
	}
	return nil
}
