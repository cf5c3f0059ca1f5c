package forge

// These aliases expose internals to the external tests, which import the providers.
type Marker = marker

const MaxCommentBytes = maxCommentBytes

var (
	ErrCrossOrigin      = errCrossOrigin
	NewHTTPClient       = newHTTPClient
	MatchRepository     = matchRepository
	ExtractClaim        = extractClaim
	ParseMarker         = parseMarker
	ParseDismissCommand = parseDismissCommand
	FormatBody          = marker.formatBody
)

// WrapClient replaces the client of r with the result of wrap.
func (r *Review) WrapClient(wrap func(Client) Client) { r.client = wrap(r.client) }
