! Each rank tags its halo with its own rank, and expects that same tag from the other.
! ranks: 2
! verdict: deadlock
! says: MPI_Waitall
! says: tag 80
! says: at stray
! says: at waits
program use_mpi_f08_wrong_tag
  use mpi_f08
  implicit none
  integer :: rank, other
  real, asynchronous :: edge(4), halo(4)
  type(MPI_Request) :: requests(2)
  logical :: fixed
  fixed = command_argument_count() > 0
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  other = 1 - rank
  edge = rank
  call MPI_Irecv(halo, 4, MPI_REAL, other, 80 + merge(other, rank, fixed), MPI_COMM_WORLD, requests(1))
  call MPI_Isend(edge, 4, MPI_REAL, other, 80 + rank, MPI_COMM_WORLD, requests(2)) ! @stray
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) ! @waits
  call MPI_Finalize()
end program
