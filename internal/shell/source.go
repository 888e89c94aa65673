package shell

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A source is code in Python, JavaScript or a language like them, with its comments dropped and its strings set aside.
type source struct {
	// text has "N" in place of the string literals[N].
	text     string
	literals []string
	// definitions maps a variable to the expression that is first assigned to it.
	definitions map[string]string
	// names holds the lower-case words of the statements that import modules.
	names map[string]bool
	// firstAddress is the first HTTP URL or host in a string.
	firstAddress string
	// recipientField is the expression that the code gives as a message's "to".
	recipientField string
	// library is the SDK or driver that the code imports and that reaches another machine.
	library            string
	hasLoopbackAddress bool
}

// A sourceCall is a call such as receiver.method(arguments).
type sourceCall struct {
	receiver, method, arguments string
	// isChained is set if the receiver is itself a call or an attribute.
	isChained bool
}

// maxExpressionBytes bounds the text that is examined for one call or definition.
const maxExpressionBytes = 2048

func scanSource(text string) *source {
	s := &source{definitions: map[string]string{}, names: map[string]bool{}}
	var code strings.Builder
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch {
		case rest[0] == '#', strings.HasPrefix(rest, "//") && (i == 0 || text[i-1] != '\\'):
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment) - 1
		case strings.HasPrefix(rest, "/*"):
			comment, _, _ := strings.Cut(rest, "*/")
			i += len(comment) + 1
		case strings.IndexByte("\"'`", rest[0]) >= 0:
			literal, length := cutLiteral(rest)
			format := `"` + strconv.Itoa(len(s.literals)) + `"`
			if rest[0] == '`' && i > 0 && text[i-1] == '$' { // A tagged template is a call.
				format = "(" + format + ")"
			}
			code.WriteString(format)
			s.literals = append(s.literals, literal)
			i += length - 1
		default:
			code.WriteByte(rest[0])
		}
	}
	s.text = code.String()
	s.indexNames()
	s.indexAddresses()
	_, field, _ := strings.Cut(strings.ReplaceAll(s.revealKeys(s.text), "To]", "to:"), "to:")
	s.recipientField = cutExpression(field, ",;\n")
	return s
}

// cutLiteral returns the content of the string literal that starts text, and the literal's length.
func cutLiteral(text string) (content string, length int) {
	quote := text[:1]
	if strings.HasPrefix(text, strings.Repeat(quote, 3)) {
		quote = text[:3]
	}
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], quote):
			return text[len(quote):i], i + len(quote)
		case text[i] == '\n' && len(quote) == 1 && quote != "`":
			return text[1:i], i
		}
	}
	return text[len(quote):], len(text)
}

func isIdentifierRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r == '$'
}

func splitIdentifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isIdentifierRune(r) })
}

// getLastIdentifier returns the identifier that ends text, and the text before it.
func getLastIdentifier(text string) (identifier, before string) {
	before = strings.TrimRightFunc(text, isIdentifierRune)
	return text[len(before):], before
}

func (s *source) indexNames() {
	for statement := range strings.FieldsFuncSeq(s.text, func(r rune) bool { return r == '\n' || r == ';' }) {
		words := splitIdentifiers(strings.ToLower(statement))
		if !containsAny(words, "import from require use __import__") && !strings.Contains(statement, "::") {
			continue
		}
		for _, word := range append(words, splitIdentifiers(strings.ToLower(strings.Join(s.getLiterals(statement), " ")))...) {
			s.names[word] = true
		}
	}
	for i := 1; i+1 < len(s.text); i++ {
		if s.text[i] != '=' || strings.ContainsAny(s.text[i+1:i+2], "=>") {
			continue
		}
		name, before := getLastIdentifier(strings.TrimRight(s.text[:i], " "))
		isKeywordArgument := strings.HasSuffix(strings.TrimRight(before, " \n"), ",") || strings.HasSuffix(before, "(")
		if _, isDefined := s.definitions[name]; name != "" && !isDefined && !isKeywordArgument {
			s.definitions[name] = strings.TrimSpace(cutExpression(s.text[i+1:], "\n;"))
		}
	}
}

// indexAddresses finds the servers that the code names, and with them its library.
func (s *source) indexAddresses() {
	hasRemoteServer := false
	for _, literal := range s.literals {
		switch isHost := !strings.ContainsAny(literal, " @/\n") && strings.Count(literal, ".") > 1; {
		case isLoopback(literal):
			s.hasLoopbackAddress = true
			s.firstAddress = cmp.Or(s.firstAddress, literal)
		case strings.HasPrefix(literal, "http") && strings.Contains(literal, "://") && !strings.HasSuffix(literal, "://"), isHost:
			hasRemoteServer = true
			s.firstAddress = cmp.Or(s.firstAddress, literal)
		case locateURLs(literal) == remoteLocation, strings.HasPrefix(literal, "amqp"), strings.Contains(literal, "host=") && strings.Contains(literal, "."):
			hasRemoteServer = true
		}
	}
	hasRemoteServer = hasRemoteServer || containsSubstring(s.text, "environ", "process.env", "getenv")
	libraries := serviceLibraries
	if hasRemoteServer {
		libraries += " " + serverLibraries
	}
	if s.names["google"] && s.names["cloud"] {
		s.names["gcloud"] = true
	}
	for name := range strings.FieldsSeq(libraries) {
		if s.names[name] && s.library == "" && !s.hasLoopbackAddress {
			s.library = name
		}
	}
}

// mentions reports whether the code imports any of a list of modules.
func (s *source) mentions(list string) bool {
	return slices.ContainsFunc(strings.Fields(list), func(name string) bool { return s.names[name] })
}

// cutExpression returns text up to the first of terminators or an unmatched closing bracket, outside any brackets.
func cutExpression(text, terminators string) string {
	text = text[:min(len(text), maxExpressionBytes)]
	depth := 0
	for i := range len(text) {
		switch {
		case strings.IndexByte("([{", text[i]) >= 0:
			depth++
		case depth > 0 && strings.IndexByte(")]}", text[i]) >= 0:
			depth--
		case depth == 0 && strings.IndexByte(")]}"+terminators, text[i]) >= 0:
			return text[:i]
		}
	}
	return text
}

func splitExpression(text, separator string) (parts []string) {
	for strings.TrimSpace(text) != "" {
		part := cutExpression(text, separator)
		parts, text = append(parts, strings.TrimSpace(part)), text[min(len(part)+1, len(text)):]
	}
	return parts
}

func splitArguments(text string) []string { return splitExpression(text, ",") }

// findCalls yields each call in the code, but no definition of a function.
func (s *source) findCalls(yield func(sourceCall) bool) {
	for i := range len(s.text) {
		// Ruby and Perl need no parentheses.
		isBare := strings.HasPrefix(s.text[i:], ` "`)
		if s.text[i] != '(' && !isBare {
			continue
		}
		method, before := getLastIdentifier(s.text[:i])
		if method == "" || strings.HasSuffix(before, "def ") || strings.HasSuffix(before, "function ") {
			continue
		}
		call := sourceCall{method: method, arguments: cutExpression(s.text[i+1:], "")}
		if isBare {
			call.arguments = cutExpression(call.arguments, ";\n")
		}
		if owner := strings.TrimRight(before, ".:->"); len(owner) < len(before) && before[len(before)-1] != ':' || strings.HasSuffix(before, "::") {
			call.receiver, before = getLastIdentifier(owner)
			call.isChained = call.receiver == "" || strings.HasSuffix(before, ".")
			if call.receiver == "" {
				call.receiver = s.getChainedReceiver(owner)
			}
		}
		if !yield(call) {
			return
		}
	}
}

// getChainedReceiver names a receiver that is itself a call: the module of require("x"), or else the callee.
func (s *source) getChainedReceiver(text string) string {
	text = text[max(len(text)-maxExpressionBytes, 0):]
	open := max(strings.LastIndexByte(text, '('), 0)
	callee, _ := getLastIdentifier(text[:open])
	if literals := s.getLiterals(text[open:]); isListed("require __import__", callee) && len(literals) > 0 {
		return strings.TrimPrefix(literals[0], "node:")
	}
	return callee + "()"
}

// getLiterals returns the strings in a part of s.text.
func (s *source) getLiterals(text string) (literals []string) {
	for i, part := range strings.Split(text, `"`) {
		if index, err := strconv.Atoi(part); i%2 == 1 && err == nil && index >= 0 && index < len(s.literals) {
			literals = append(literals, s.literals[index])
		}
	}
	return literals
}

// revealKeys restores the quoted keys of objects that the scan looks for.
func (s *source) revealKeys(text string) string {
	var revealed strings.Builder
	for i, part := range strings.Split(text, `"`) {
		if i%2 == 1 {
			if part = `"` + part + `"`; containsAny(s.getLiterals(part), "method query to To") {
				part = s.getLiterals(part)[0]
			}
		}
		revealed.WriteString(part)
	}
	return revealed.String()
}

// evaluate returns the string that an expression gives. An environment variable appears as $NAME, and the rest as unknown.
func (s *source) evaluate(expression string) string {
	remainingSteps := maxDepth
	return s.evaluateWithin(expression, &remainingSteps)
}

func (s *source) evaluateWithin(expression string, remainingSteps *int) string {
	var value strings.Builder
	for _, term := range splitExpression(strings.TrimPrefix(strings.TrimSpace(expression), "url="), "+") {
		if *remainingSteps--; *remainingSteps < 0 {
			return unknown
		}
		value.WriteString(s.evaluateTerm(term, remainingSteps))
	}
	return value.String()
}

func (s *source) evaluateTerm(term string, remainingSteps *int) string {
	literals := s.getLiterals(term)
	name, isEnvironment := strings.CutPrefix(term, "process.env.")
	switch definition, isDefined := s.definitions[term]; {
	case isDefined:
		return s.evaluateWithin(definition, remainingSteps)
	case len(literals) > 0 && strings.Contains(literals[len(literals)-1], "://") && !strings.HasPrefix(term, "{"):
		return s.fillPlaceholders(literals[len(literals)-1], remainingSteps) // It may be a variable's default.
	case isEnvironment:
		return "$" + cmp.Or(splitIdentifiers(name)...)
	case len(literals) == 0 || strings.HasPrefix(term, "{"):
		return unknown
	case strings.Contains(strings.ToLower(term), "env"):
		return "$" + literals[0]
	case strings.IndexByte(term, '"') <= 1:
		return s.fillPlaceholders(literals[0], remainingSteps)
	}
	return unknown
}

// fillPlaceholders evaluates {name}, ${name} and #{name} in a string.
func (s *source) fillPlaceholders(literal string, remainingSteps *int) string {
	var filled strings.Builder
	for rest := literal[:min(len(literal), maxExpressionBytes)]; ; {
		before, after, _ := strings.Cut(rest, "{")
		expression, tail, found := strings.Cut(after, "}")
		if !found {
			return filled.String() + rest
		}
		filled.WriteString(strings.TrimRight(before, "$#") + s.evaluateWithin(strings.ReplaceAll(expression, `"`, ""), remainingSteps))
		rest = tail
	}
}
