// Requests over HTTP.
