package hooks

import (
	"slices"
	"strings"
	"unicode"
)

// These lists are separated by spaces.
const (
	readVerbs = "get list read search find fetch describe show view lookup"
	// writeVerbs are seldom nouns, so they count at any position in a name.
	writeVerbs = `acknowledge add append apply approve assign cancel clear create deactivate delete destroy disable dismiss drop enable erase
		execute expunge insert invite kill modify notify overwrite prune publish purge put reject remove rename replace reset restart revoke
		rotate save send submit subscribe terminate truncate unassign unpublish unsubscribe update upload upsert wipe write`
	// nounVerbs are also nouns or adjectives, so they count only after a conjunction.
	nounVerbs = `accept ack activate archive attach ban block book buy call change charge claim close comment commit complete confirm consume copy
		decrement deploy dequeue dispatch edit email enqueue exec fix flag flush follow fork forward grant import increment install invoke label
		like link lock mail mark merge message migrate move open order patch pay pin pop post process push react reboot refund release reopen
		reply reserve resolve respond restore retry revert run scale schedule set share ship sign star start stop store swap sync tag take
		transfer trash trigger tweet unlock upgrade`
	conjunctions = "and or then also plus n"
	// attributeNouns turn the verb before them into a modifier, as in get_upload_status.
	attributeNouns = "status history log logs count quota limit limits statistics stats policy options permissions progress"
)

// isReadOnlyName reports whether an MCP tool's name starts with a reading verb and has no writing verb.
// Hooks are not told which of a server's tools are marked read-only.
func isReadOnlyName(name string) bool {
	nameWords := splitIdentifier(name)
	if len(nameWords) == 0 || !containsWord(readVerbs, nameWords[0]) {
		return false
	}
	for i := 1; i < len(nameWords); i++ {
		word := nameWords[i]
		if containsWord(conjunctions, nameWords[i-1]) && (containsWord(writeVerbs, word) || containsWord(nounVerbs, word)) {
			return false
		}
		isModifier := i+1 < len(nameWords) && containsWord(attributeNouns, nameWords[i+1])
		if containsWord(writeVerbs, word) && !isModifier {
			return false
		}
	}
	return true
}

// splitIdentifier returns the lower-case words of a name in snake, kebab or camel case.
func splitIdentifier(name string) []string {
	var spaced strings.Builder
	runes := []rune(name)
	for i, r := range runes {
		endsAcronym := i+1 < len(runes) && unicode.IsLower(runes[i+1])
		if i > 0 && unicode.IsUpper(r) && (!unicode.IsUpper(runes[i-1]) || endsAcronym) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func containsWord(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
