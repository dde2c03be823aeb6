import cf from 'cloudfront';

// The stack fills this in: { streams, publishing, containerOrigin }.
const settings = SETTINGS;

const EXECUTION = /^\/v1\/executions\/[^/]+\/events$/;

function acceptsStream(accept) {
  if (!accept) return false;
  return (accept.multiValue || [accept]).some((line) => line.value.toLowerCase().includes('text/event-stream'));
}

function isStream(request) {
  return request.uri === '/v1/streams/events' || (EXECUTION.test(request.uri) && acceptsStream(request.headers.accept));
}

function isPublish(request) {
  return request.method === 'POST' && (request.uri === '/v1/events' || request.uri === '/v1/events/batch');
}

function handler(event) {
  const request = event.request;
  // API Gateway decodes the path, and so loses the difference between / and %2F.
  request.headers['x-eventail-path'] = { value: request.uri };
  // It also gets its own name as the host, and a portal's URL must have the one that the viewer used.
  request.headers['x-eventail-host'] = { value: request.headers.host.value };
  if ((settings.streams && isStream(request)) || (settings.publishing && isPublish(request))) {
    cf.selectRequestOriginById(settings.containerOrigin);
  }
  return request;
}
