# Build from the root of the repository:
#   docker build -f deploy/Dockerfile -t watchbill:dev .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags=-s -o /out/ ./cmd/watchbill ./cmd/watchbill-operator

# Distroless supports a Debian release until a year after the next one.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/watchbill/
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 9478
ENTRYPOINT ["watchbill"]
