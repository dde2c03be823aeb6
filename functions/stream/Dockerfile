# The context holds "stream", a static Linux build of this folder, which the CDK
# app compiles. The base has CA certificates and a user who is not root. With no
# RUN step, any machine builds the image for any architecture.
FROM gcr.io/distroless/static-debian13:nonroot
COPY stream /stream
ENV EVENTAIL_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/stream"]
