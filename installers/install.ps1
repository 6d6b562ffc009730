# Installs takeover in %LOCALAPPDATA%\takeover, and adds it to your PATH.
$ErrorActionPreference = 'Stop'
$downloads = if ($env:TAKEOVER_DOWNLOADS) { $env:TAKEOVER_DOWNLOADS } else { '@DOWNLOADS@' }
$prefix = Join-Path $env:LOCALAPPDATA 'takeover'
$archive = 'takeover-Windows-x86_64.tar.gz'
$work = New-Item -ItemType Directory (Join-Path ([IO.Path]::GetTempPath()) (New-Guid))

try {
    foreach ($file in $archive, 'SHA256SUMS') {
        Invoke-WebRequest "$downloads/$file" -OutFile (Join-Path $work $file) -UseBasicParsing
    }
    $sum = (Get-FileHash (Join-Path $work $archive) -Algorithm SHA256).Hash
    if (-not (Select-String -Path (Join-Path $work 'SHA256SUMS') -Pattern "^$sum .*$archive$" -Quiet)) {
        throw "$archive does not match its checksum. Nothing was installed."
    }
    & "$env:SystemRoot\System32\tar.exe" -xzf (Join-Path $work $archive) -C $work bin
    if ($LASTEXITCODE) { throw "$archive could not be unpacked. Nothing was installed." }
    & (Join-Path $work 'bin\takeover.exe') --version
    if ($LASTEXITCODE) { throw 'This build does not run on this machine. Nothing was installed.' }
    New-Item -ItemType Directory -Force $prefix | Out-Null
    Copy-Item -Recurse -Force (Join-Path $work 'bin') $prefix
} finally {
    Remove-Item -Recurse -Force $work
}

$bin = Join-Path $prefix 'bin'
$path = [Environment]::GetEnvironmentVariable('Path', 'User')
if (($path -split ';') -notcontains $bin) {
    [Environment]::SetEnvironmentVariable('Path', "$path;$bin", 'User')
}
Write-Output "Installed takeover in $bin. Use it from a new Git Bash window."
